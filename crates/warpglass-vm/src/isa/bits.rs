//! Logic, shifts and bit fields.

use warpglass_ptx::Type::{self, *};

use super::{Form, Mnemonic, extend, ones};
use crate::simd::wide;

pub(super) fn form(m: &mut Mnemonic<'_>, ty: Type) -> Option<Form> {
    let bits = ty.bits();
    Some(match (m.opcode, ty) {
        ("and" | "or" | "xor" | "not", Pred | B16 | B32 | B64) => logic(m.opcode, ty),
        ("cnot", B16 | B32 | B64) => Form::scalar(ty, &[ty], |[a, ..]| (a == 0).into()),
        ("lop3", B32) => Form::scalar(ty, &[ty; 4], |[a, b, c, table]| {
            let term = |row: u64| {
                [(a, 4), (b, 2), (c, 1)]
                    .iter()
                    .fold(!0, |all, &(x, bit)| all & if row & bit == 0 { !x } else { x })
            };
            (0..8).filter(|row| table >> row & 1 == 1).fold(0, |any, row| any | term(row))
        }),
        ("shl", B16 | B32 | B64) | ("shr", B16 | B32 | B64 | U16 | U32 | U64 | S16 | S32 | S64) => {
            shift(m.opcode, ty)
        }
        ("shf", B32) => {
            let (left, clamp) =
                (m.pick(&["l", "r"])? == "l", m.pick(&["clamp", "wrap"])? == "clamp");
            let funnel = wide(|(low, high, amount): (u32, u32, u32), mode| {
                let amount = if mode & 2 != 0 { amount.min(32) } else { amount & 31 };
                ((u64::from(high) << 32 | u64::from(low))
                    >> if mode & 1 != 0 { 32 - amount } else { amount }) as u32
            });
            Form::wide(
                ty,
                &[ty, ty, U32],
                funnel.with_mode(u32::from(left) | u32::from(clamp) << 1),
            )
        }
        ("popc", B32) => Form::wide(U32, &[ty], wide(|a: u32, _| a.count_ones())),
        ("popc", B64) => Form::scalar(U32, &[ty], |[a, ..]| a.count_ones().into()),
        ("clz", B32 | B64) => {
            Form::scalar(U32, &[ty], move |[a, ..]| (a.leading_zeros() + bits - 64).into())
        }
        ("brev", B32 | B64) => {
            Form::scalar(ty, &[ty], move |[a, ..]| a.reverse_bits() >> (64 - bits))
        }
        ("bfind", U32 | U64 | S32 | S64) => {
            let from_top = m.take("shiftamt");
            Form::scalar(U32, &[ty], move |[a, ..]| {
                let value = extend(a, ty);
                let top = value.max(!value).checked_ilog2();
                top.map_or(u32::MAX, |top| if from_top { bits - 1 - top } else { top }).into()
            })
        }
        ("bfe", U32 | U64 | S32 | S64) => {
            Form::scalar(ty, &[ty, U32, U32], move |[a, start, length, _]| {
                let (start, length) = (field(start, bits), field(length, bits));
                let shifted = extend(a, ty) >> start.min(64);
                let negative =
                    ty.is_signed() && length > 0 && shifted >> (length - 1).min(64) & 1 == 1;
                if negative {
                    shifted as u64 | !ones(length)
                } else {
                    shifted as u64 & ones(length)
                }
            })
        }
        ("bfi", B32 | B64) => {
            Form::scalar(ty, &[ty, ty, U32, U32], move |[part, whole, start, length]| {
                let place = |value: u64| value.checked_shl(field(start, bits)).unwrap_or(0);
                let mask = place(ones(field(length, bits)));
                whole & !mask | place(part) & mask
            })
        }
        ("bmsk", B32) => {
            let limit = limiter(m)?;
            Form::scalar(ty, &[U32; 2], move |[start, length, ..]| {
                ones(limit(length)) << limit(start)
            })
        }
        ("szext", U32 | S32) => {
            let limit = limiter(m)?;
            Form::scalar(ty, &[ty, U32], move |[a, length, ..]| {
                let unused = 32 - limit(length);
                (extend(a << unused, ty) >> unused) as u64
            })
        }
        ("fns", B32) => Form::scalar(ty, &[ty, U32, S32], |[mask, base, offset, _]| {
            nth_set(mask as u32, base as u32, offset as i32).into()
        }),
        ("prmt", B32) => permute(m),
        _ => return None,
    })
}

/// A position or length of a bit field. The 32-bit instructions look at its low byte only.
fn field(operand: u64, bits: u32) -> u32 {
    if bits == 32 { operand as u32 & 0xff } else { operand as u32 }
}

fn limiter(m: &mut Mnemonic<'_>) -> Option<fn(u64) -> u32> {
    Some(match m.pick(&["clamp", "wrap"])? {
        "clamp" => |count| count.min(32) as u32,
        _ => |count| count as u32 & 31,
    })
}

fn logic(opcode: &str, ty: Type) -> Form {
    let operation = match (opcode, ty) {
        ("and", B64) => wide(|(a, b): (u64, u64), _| a & b),
        ("or", B64) => wide(|(a, b): (u64, u64), _| a | b),
        ("xor", B64) => wide(|(a, b): (u64, u64), _| a ^ b),
        ("and", _) => wide(|(a, b): (u32, u32), _| a & b),
        ("or", _) => wide(|(a, b): (u32, u32), _| a | b),
        ("xor", _) => wide(|(a, b): (u32, u32), _| a ^ b),
        (_, B64) => wide(|a: u64, _| !a),
        _ => wide(|a: u32, mask| a ^ mask).with_mode(ones(ty.bits()) as u32),
    };
    Form::wide(ty, &[ty; 2][..if opcode == "not" { 1 } else { 2 }], operation)
}

/// Amounts past the width shift everything out.
fn shift(opcode: &str, ty: Type) -> Form {
    let operation = match (opcode, ty) {
        ("shl", B64) => wide(|(a, n): (u64, u32), _| a.unbounded_shl(n)),
        ("shl", _) => wide(|(a, n): (u32, u32), _| a.unbounded_shl(n)),
        (_, S64) => wide(|(a, n): (i64, u32), _| a >> n.min(63)),
        (_, S32) => wide(|(a, n): (i32, u32), _| a >> n.min(31)),
        (_, S16) => wide(|(a, n): (i16, u32), _| i32::from(a) >> n.min(31)),
        (_, B64 | U64) => wide(|(a, n): (u64, u32), _| a.unbounded_shr(n)),
        _ => wide(|(a, n): (u32, u32), mask| (a & mask).unbounded_shr(n))
            .with_mode(ones(ty.bits()) as u32),
    };
    Form::wide(ty, &[ty, U32], operation)
}

/// The position of the `offset`-th set bit from `base`, counting downwards if it is negative.
fn nth_set(mask: u32, base: u32, offset: i32) -> u32 {
    let set = |position: &u32| mask >> position & 1 == 1;
    let skipped = offset.unsigned_abs().saturating_sub(1) as usize;
    let found = match offset {
        _ if base > 31 => None,
        0 => Some(base).filter(set),
        1.. => (base..32).filter(set).nth(skipped),
        _ => (0..=base).rev().filter(set).nth(skipped),
    };
    found.unwrap_or(u32::MAX)
}

fn permute(m: &mut Mnemonic<'_>) -> Form {
    // For each value of the selector's two low bits, the general selector that a mode stands for.
    let selectors = m.find(|mode| match mode {
        "f4e" => Some([0x3210, 0x4321, 0x5432, 0x6543]),
        "b4e" => Some([0x5670, 0x6701, 0x7012, 0x0123]),
        "rc8" => Some([0x0000, 0x1111, 0x2222, 0x3333]),
        "ecl" => Some([0x3210, 0x3211, 0x3222, 0x3333]),
        "ecr" => Some([0x0000, 0x1110, 0x2210, 0x3210]),
        "rc16" => Some([0x1010, 0x3232, 0x1010, 0x3232]),
        _ => None,
    });
    match selectors {
        Some(selectors) => Form::scalar(B32, &[B32; 3], move |[a, b, c, _]| {
            pick_bytes(a as u32, b as u32, selectors[c as usize & 3]).into()
        }),
        None => {
            Form::wide(B32, &[B32; 3], wide(|(a, b, c): (u32, u32, u32), _| pick_bytes(a, b, c)))
        }
    }
}

#[inline(always)]
fn pick_bytes(low: u32, high: u32, selector: u32) -> u32 {
    let pick = |index: u32| {
        let nibble = selector >> (4 * index);
        let byte = (if nibble & 4 == 0 { low } else { high }) >> (8 * (nibble & 3)) & 0xff;
        (if nibble & 8 == 0 { byte } else { (byte >> 7) * 0xff }) << (8 * index)
    };
    pick(0) | pick(1) | pick(2) | pick(3)
}
