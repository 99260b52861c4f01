//! The arithmetic of the tensor cores: the sum of products that gives one element of a result.

use warpglass_ptx::Type;

use super::softfloat::{Exact, Format, Rounding};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Element {
    Float(Format),
    /// Signed or not, and the width.
    Integer(bool, u32),
}

impl Element {
    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "tf32" => Self::Float(Format::TF32),
            "s4" | "u4" => Self::Integer(name == "s4", 4),
            "b1" => Self::Integer(false, 1),
            _ => match Type::from_name(name)? {
                ty @ (Type::S8 | Type::U8 | Type::S32) => Self::Integer(ty.is_signed(), ty.bits()),
                ty @ (Type::F16 | Type::Bf16 | Type::F32 | Type::F64) => {
                    Self::Float(Format::of(ty)?)
                }
                _ => return None,
            },
        })
    }

    /// The bits that one takes in a register.
    pub fn bits(self) -> usize {
        match self {
            Self::Float(Format::TF32) => 32,
            Self::Float(format) => (1 + format.exponent + format.fraction) as usize,
            Self::Integer(_, bits) => bits as usize,
        }
    }

    /// Takes apart the bits that one has in a register.
    pub fn decode(self, bits: u64) -> Number {
        let (format, bits) = match self {
            Self::Integer(signed, width) => {
                let value = (bits << (64 - width)) as i64 >> (64 - width);
                let significand = if signed { value as i32 } else { bits as i32 };
                return Number { bits, significand, exponent: Some(0) };
            }
            Self::Float(Format::TF32) => (Format::TF32, bits >> 13),
            Self::Float(format) => (format, bits),
        };
        let (significand, exponent) = match format.decode(bits) {
            Exact::Finite(_, 0, _) => (0, Some(OF_ZERO)),
            Exact::Finite(negative, magnitude, exponent) if format != Format::F64 => {
                let significand = if negative { -(magnitude as i32) } else { magnitude as i32 };
                (significand, Some(exponent + format.fraction as i32))
            }
            _ => (0, None),
        };
        Number { bits, significand, exponent }
    }
}

/// An exponent so low that a product with it is below every other.
const OF_ZERO: i32 = -1 << 20;
/// How many bits below the largest term's unit the adder keeps.
const KEPT: i32 = 25;

/// An element, taken apart once for all the products that it is in.
#[derive(Clone, Copy)]
pub(super) struct Number {
    bits: u64,
    significand: i32,
    /// That of a normal number's leading bit. `None` if it is not finite, or is an f64.
    exponent: Option<i32>,
}

/// How products are summed.
#[derive(Clone, Copy)]
pub(super) enum Adder {
    /// As `aligned_sum` does, this many at a time.
    Aligned { input: Format, addend: Format, output: Format, step: usize },
    /// A chain of fused multiply-adds in f64.
    Double(Rounding),
    /// Four products of f16s, added one by one in f32 and in the order that the assembler chooses.
    Single { addend: Format, output: Format },
    /// With true if it saturates.
    Integer(bool),
    /// Counts the bits that differ.
    Differences,
}

impl Adder {
    pub fn dot(self, x: &[Number], y: &[Number], addend: Number) -> u64 {
        let (pairs, nearest) = (x.iter().zip(y), Rounding::NearestEven);
        match self {
            Self::Aligned { input, addend: given, output, step } => {
                // Unless both are f16, the sum is made in f32.
                let inner = if given == output { output } else { Format::F32 };
                let sum = x.chunks(step).zip(y.chunks(step)).fold(
                    convert(addend.bits, given, inner),
                    |sum, (x, y)| {
                        aligned_sum(input, inner, x, y, Element::Float(inner).decode(sum))
                    },
                );
                convert(sum, inner, output)
            }
            Self::Double(rounding) => pairs.fold(addend.bits, |sum, pair| {
                let sum = product(Format::F64, pair).add(Format::F64.decode(sum), rounding);
                Format::F64.round(sum, rounding)
            }),
            Self::Single { addend: given, output } => {
                let add =
                    |a: Exact, b| Format::F32.decode(Format::F32.round(a.add(b, nearest), nearest));
                let [a, b, c, d] = [0, 1, 2, 3].map(|k| product(Format::F16, (&x[k], &y[k])));
                let addend = given.decode(addend.bits);
                let sum = match output {
                    Format::F16 => add(add(addend, add(a, b)), add(c, d)),
                    _ => add(add(add(add(a, b), c), d), addend),
                };
                output.round(sum, nearest)
            }
            Self::Integer(saturates) => {
                let sum: i32 = pairs.map(|(x, y)| x.significand * y.significand).sum();
                let add = if saturates { i32::saturating_add } else { i32::wrapping_add };
                (add(sum, addend.significand) as u32).into()
            }
            Self::Differences => {
                let count = pairs.filter(|(x, y)| x.bits != y.bits).count();
                (addend.bits as u32).wrapping_add(count as u32).into()
            }
        }
    }
}

fn convert(bits: u64, from: Format, to: Format) -> u64 {
    if from == to { bits } else { to.round(from.decode(bits), Rounding::NearestEven) }
}

fn product(format: Format, (x, y): (&Number, &Number)) -> Exact {
    format.decode(x.bits).mul(format.decode(y.bits))
}

/// Products are exact and not normalised, all terms are aligned to the largest exponent and cut off, and
/// the total is rounded once, towards zero if it is an f32.
fn aligned_sum(input: Format, output: Format, x: &[Number], y: &[Number], addend: Number) -> u64 {
    let pairs = || x.iter().zip(y);
    let exponent = |(x, y): (&Number, &Number)| Some(x.exponent? + y.exponent?);
    let largest = addend
        .exponent
        .and_then(|first| pairs().try_fold(first, |most, pair| Some(most.max(exponent(pair)?))));
    let Some(largest) = largest.map(|largest| largest.max(-133)) else {
        let special = pairs()
            .map(|pair| product(input, pair))
            .filter(|product| !matches!(product, Exact::Finite(..)))
            .fold(output.decode(addend.bits), |sum, term| sum.add(term, Rounding::Zero));
        return output.round(special, Rounding::Zero);
    };
    let aligned = |significand: i32, fraction: u32, exponent: Option<i32>| {
        let shift = (largest - exponent.unwrap_or(largest)).min(31);
        i64::from((significand.abs() << (KEPT - fraction as i32) >> shift) * significand.signum())
    };
    let term = |(x, y): (&Number, &Number)| {
        aligned(x.significand * y.significand, 2 * input.fraction, exponent((x, y)))
    };
    let total = pairs().map(term).sum::<i64>()
        + aligned(addend.significand, output.fraction, addend.exponent);
    let unit = largest - KEPT;
    let value = Exact::Finite(total < 0, total.unsigned_abs().into(), unit);
    let overflows = total != 0 && total.unsigned_abs().ilog2() as i32 + unit > output.bias();
    let bits = output.round(
        value,
        if output == Format::F32 && !overflows { Rounding::Zero } else { Rounding::NearestEven },
    );
    if output.magnitude(bits) == 0 { 0 } else { bits }
}
