//! Integer arithmetic.

use std::sync::Arc;

use warpglass_ptx::Type::{self, *};

use super::{Compute, Form, Mnemonic, element, extend, ones, per_element, saturate};
use crate::simd::{Wide, wide};

pub(super) fn form(m: &mut Mnemonic<'_>, ty: Type) -> Option<Form> {
    let packed = matches!(ty, U16x2 | S16x2);
    let defined = if packed {
        matches!(m.opcode, "add" | "min" | "max")
    } else {
        ty.is_integer() && ty.bits() > 8
    };
    if !defined {
        return None;
    }
    let carry = (matches!(m.opcode, "addc" | "subc" | "madc"), m.take_if(!packed, "cc"));
    if carry != (false, false) {
        return with_carry(m, ty, carry);
    }
    match m.opcode {
        "mul" | "mad" => multiply(m, ty),
        "mul24" | "mad24" if ty.bits() == 32 => multiply24(m, ty),
        "neg" if ty.is_signed() => Some(Form::wide(
            ty,
            &[ty],
            match ty {
                S64 => wide(|a: u64, _| a.wrapping_neg()),
                _ => wide(|a: u32, _| a.wrapping_neg()),
            },
        )),
        "abs" if ty == S32 => Some(Form::wide(ty, &[ty], wide(|a: i32, _| a.wrapping_abs()))),
        "abs" if ty.is_signed() => {
            Some(Form::scalar(ty, &[ty], move |[a, ..]| extend(a, ty).unsigned_abs() as u64))
        }
        "sad" => Some(Form::scalar(ty, &[ty; 3], move |[a, b, c, _]| {
            c.wrapping_add(extend(a, ty).abs_diff(extend(b, ty)) as u64)
        })),
        _ => binary(m, ty),
    }
}

fn binary(m: &mut Mnemonic<'_>, ty: Type) -> Option<Form> {
    let sat = m.take_if(ty == S32 && matches!(m.opcode, "add" | "sub"), "sat");
    let relu = m.take_if(matches!(ty, S32 | S16x2) && matches!(m.opcode, "min" | "max"), "relu");
    if let Some(wide) = common_binary(m.opcode, ty).filter(|_| !sat && !relu) {
        return Some(Form::wide(ty, &[ty; 2], wide));
    }
    let operation: fn(i128, i128) -> i128 = match m.opcode {
        "add" => |a, b| a + b,
        "sub" => |a, b| a - b,
        "min" => i128::min,
        "max" => i128::max,
        "div" => |a, b| a.checked_div(b).unwrap_or(-1),
        "rem" => |a, b| a.checked_rem(b).unwrap_or(-1),
        _ => return None,
    };
    let lane = move |[a, b, ..]: [u64; 4]| {
        let value = operation(extend(a, element(ty)), extend(b, element(ty)));
        if sat {
            saturate(value, ty)
        } else if relu {
            value.max(0) as u64
        } else {
            value as u64
        }
    };
    Some(Form::scalar(ty, &[ty; 2], per_element(ty, lane)))
}

fn common_binary(opcode: &str, ty: Type) -> Option<Wide> {
    Some(match (opcode, ty) {
        ("add", U16 | S16 | U32 | S32) => wide(|(a, b): (u32, u32), _| a.wrapping_add(b)),
        ("sub", U16 | S16 | U32 | S32) => wide(|(a, b): (u32, u32), _| a.wrapping_sub(b)),
        // Adding word by word saves interleaving the rows, and every address is made this way.
        ("add", U64 | S64) => wide(|(a, b): ((u32, u32), (u32, u32)), _| {
            let low = a.0.wrapping_add(b.0);
            u64::from(a.1.wrapping_add(b.1).wrapping_add((low < a.0).into())) << 32 | u64::from(low)
        }),
        ("sub", U64 | S64) => wide(|(a, b): (u64, u64), _| a.wrapping_sub(b)),
        ("min", U32) => wide(|(a, b): (u32, u32), _| a.min(b)),
        ("max", U32) => wide(|(a, b): (u32, u32), _| a.max(b)),
        ("min", S32) => wide(|(a, b): (i32, i32), _| a.min(b)),
        ("max", S32) => wide(|(a, b): (i32, i32), _| a.max(b)),
        ("min", U64) => wide(|(a, b): (u64, u64), _| a.min(b)),
        ("min", S64) => wide(|(a, b): (i64, i64), _| a.min(b)),
        ("div", U32) => wide(|(a, b): (u32, u32), _| a.checked_div(b).unwrap_or(u32::MAX)),
        ("rem", U32) => wide(|(a, b): (u32, u32), _| a.checked_rem(b).unwrap_or(u32::MAX)),
        ("div", S32) => wide(|(a, b): (i32, i32), _| if b == 0 { -1 } else { a.wrapping_div(b) }),
        ("rem", S32) => wide(|(a, b): (i32, i32), _| if b == 0 { -1 } else { a.wrapping_rem(b) }),
        _ => return None,
    })
}

/// `mul.wide` by a constant that is a power of two, as in most addresses, if that is what this is.
pub(crate) fn scale(mnemonic: &str, factor: u32) -> Option<Wide> {
    let shift = Some(factor.trailing_zeros())
        .filter(|&shift| factor.is_power_of_two() && (1..31).contains(&shift))?;
    let operation = match mnemonic {
        "mul.wide.u32" => wide(|a: u32, shift| {
            u64::from(a.wrapping_shr(32u32.wrapping_sub(shift))) << 32
                | u64::from(a.wrapping_shl(shift))
        }),
        "mul.wide.s32" => wide(|a: i32, shift| {
            u64::from(a.wrapping_shr(32u32.wrapping_sub(shift)) as u32) << 32
                | u64::from(a.wrapping_shl(shift) as u32)
        }),
        _ => return None,
    };
    Some(operation.with_mode(shift))
}

/// The low or high half of a product.
fn half_product(a: u64, b: u64, ty: Type, high: bool) -> u64 {
    (extend(a, ty).wrapping_mul(extend(b, ty)) >> if high { ty.bits() } else { 0 }) as u64
        & ones(ty.bits())
}

fn multiply(m: &mut Mnemonic<'_>, ty: Type) -> Option<Form> {
    let part = m.pick(&["lo", "hi", "wide"])?;
    let result = match (part, ty) {
        ("wide", U16) => U32,
        ("wide", S16) => S32,
        ("wide", U32) => U64,
        ("wide", S32) => S64,
        ("wide", _) => return None,
        _ => ty,
    };
    let operands = &[ty, ty, result][..if m.opcode == "mad" { 3 } else { 2 }];
    let wide = match (m.opcode, part, ty) {
        ("mul", "lo", U64 | S64) => wide(|(a, b): (u64, u64), _| a.wrapping_mul(b)),
        ("mul", "lo", _) => wide(|(a, b): (u32, u32), _| a.wrapping_mul(b)),
        ("mad", "lo", U64 | S64) => {
            wide(|(a, b, c): (u64, u64, u64), _| a.wrapping_mul(b).wrapping_add(c))
        }
        ("mad", "lo", _) => wide(|(a, b, c): (u32, u32, u32), _| a.wrapping_mul(b).wrapping_add(c)),
        ("mul", "wide", U32) => wide(|(a, b): (u32, u32), _| u64::from(a) * u64::from(b)),
        ("mul", "wide", S32) => wide(|(a, b): (i32, i32), _| i64::from(a) * i64::from(b)),
        ("mul", "wide", U16) => wide(|(a, b): (u16, u16), _| u32::from(a) * u32::from(b)),
        ("mul", "hi", U32) => {
            wide(|(a, b): (u32, u32), _| ((u64::from(a) * u64::from(b)) >> 32) as u32)
        }
        ("mul", "hi", S32) => {
            wide(|(a, b): (i32, i32), _| ((i64::from(a) * i64::from(b)) >> 32) as i32)
        }
        (_, "wide", _) => {
            return Some(Form::scalar(result, operands, move |[a, b, c, _]| {
                c.wrapping_add((extend(a, ty) * extend(b, ty)) as u64)
            }));
        }
        _ => {
            return Some(accumulate(m, ty, operands, true, move |a, b| {
                half_product(a, b, ty, true)
            }));
        }
    };
    Some(Form::wide(result, operands, wide))
}

fn multiply24(m: &mut Mnemonic<'_>, ty: Type) -> Option<Form> {
    let high = m.pick(&["lo", "hi"])? == "hi";
    let low24 = move |value: u64| extend(value << 8, ty) >> 8;
    let operands = &[ty; 3][..if m.opcode == "mad24" { 3 } else { 2 }];
    Some(accumulate(m, ty, operands, high, move |a, b| {
        ((low24(a) * low24(b)) >> if high { 16 } else { 0 }) as u64
    }))
}

/// Adds the third operand, if there is one, to a product.
fn accumulate(
    m: &mut Mnemonic<'_>,
    ty: Type,
    operands: &[Type],
    high: bool,
    product: impl Fn(u64, u64) -> u64 + Send + Sync + 'static,
) -> Form {
    let sat = m.take_if(high && ty == S32 && operands.len() == 3, "sat");
    Form::scalar(ty, operands, move |[a, b, c, _]| {
        let sum = extend(product(a, b), ty) + extend(c, ty);
        if sat { saturate(sum, ty) } else { sum as u64 }
    })
}

/// The flag is the adder's carry, also when subtracting, where it is set if nothing was borrowed.
fn with_carry(m: &mut Mnemonic<'_>, ty: Type, carry: (bool, bool)) -> Option<Form> {
    let bits = Some(ty.bits()).filter(|&bits| bits >= 32)?;
    let add = move |a: u64, b: u64, carry: u64| {
        let sum = u128::from(a) + u128::from(b) + u128::from(carry);
        sum & u128::from(u64::MAX) | sum >> bits << 64
    };
    let (count, lane): (usize, super::ScalarFn) = match m.opcode {
        "add" | "addc" => (2, Arc::new(move |[a, b, flag, _]| add(a, b, flag))),
        "sub" => (2, Arc::new(move |[a, b, ..]| add(a, b ^ ones(bits), 1))),
        "subc" => (2, Arc::new(move |[a, b, flag, _]| add(a, b ^ ones(bits), flag))),
        "mad" | "madc" => {
            let high = m.pick(&["lo", "hi"])? == "hi";
            (3, Arc::new(move |[a, b, c, flag]| add(half_product(a, b, ty, high), c, flag)))
        }
        _ => return None,
    };
    Some(Form { carry, ..Form::new(ty, &[ty; 3][..count], Compute::Scalar(lane)) })
}

/// `dp4a` and `dp2a`.
pub(super) fn dot_product(m: &mut Mnemonic<'_>, a_type: Type, b_type: Type) -> Option<Form> {
    let part = |ty, signed, unsigned| match ty {
        S32 => Some(signed),
        U32 => Some(unsigned),
        _ => None,
    };
    let (a_part, first) = match m.opcode {
        "dp4a" => (part(a_type, S8, U8)?, 0),
        _ => (part(a_type, S16, U16)?, if m.pick(&["lo", "hi"])? == "hi" { 2 } else { 0 }),
    };
    let b_part = part(b_type, S8, U8)?;
    Some(Form::scalar(S32, &[a_type, b_type, S32], move |[a, b, c, _]| {
        let product = |index: u32| {
            extend(a >> (index * a_part.bits()), a_part)
                * extend(b >> (8 * (first + index)), b_part)
        };
        c.wrapping_add((0..32 / a_part.bits()).map(product).sum::<i128>() as u64)
    }))
}
