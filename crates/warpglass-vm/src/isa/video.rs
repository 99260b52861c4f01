//! The SIMD video instructions, on the bytes or halves of a word. Operands with selectors, which no
//! intrinsic uses, are not supported.

use warpglass_ptx::Type::{self, *};

use super::{Form, Mnemonic, extend, ones, saturate};

pub(super) fn form(m: &mut Mnemonic<'_>, types: [Type; 3]) -> Option<Form> {
    let (name, count) = m.opcode.split_at_checked(m.opcode.len().checked_sub(1)?)?;
    let operation: fn(i128, i128) -> i128 = match name {
        "vadd" => |a, b| a + b,
        "vsub" => |a, b| a - b,
        "vavrg" => |a, b| (a + b + i128::from(a + b >= 0)) >> 1,
        "vabsdiff" => |a, b| (a - b).abs(),
        "vmin" => i128::min,
        "vmax" => i128::max,
        _ => return None,
    };
    let part = |ty| match (count, ty) {
        ("2", U32) => Some(U16),
        ("2", S32) => Some(S16),
        ("4", U32) => Some(U8),
        ("4", S32) => Some(S8),
        _ => None,
    };
    let (result, left, right) = (part(types[0])?, part(types[1])?, part(types[2])?);
    let sum = m.take("add");
    let sat = m.take_if(!sum, "sat");
    Some(Form::scalar(B32, &[B32; 3], move |[a, b, c, _]| {
        let starts = (0..32).step_by(result.bits() as usize);
        starts.fold(if sum { c } else { 0 }, |all, start| {
            let value = operation(extend(a >> start, left), extend(b >> start, right));
            let value = if sat { saturate(value, result) } else { value as u64 };
            if sum { all.wrapping_add(value) } else { all | (value & ones(result.bits())) << start }
        })
    }))
}
