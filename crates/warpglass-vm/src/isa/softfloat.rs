//! Binary floating point in any format and rounding mode.
//!
//! An operation gives an [`Exact`] value, which [`Format::round`] then rounds once. Where a result
//! has more bits than fit, the lowest one kept is set if any that were dropped are.

use warpglass_ptx::Type;

use super::ones;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Rounding {
    NearestEven,
    NearestAway,
    Zero,
    Down,
    Up,
}

impl Rounding {
    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "rn" => Self::NearestEven,
            "rz" => Self::Zero,
            "rm" => Self::Down,
            "rp" => Self::Up,
            _ => return None,
        })
    }

    /// `significand / 2^shift` as a whole number.
    fn shift_right(self, negative: bool, significand: u128, shift: u32) -> u128 {
        let (significand, shift) =
            if shift > 127 { (u128::from(significand != 0), 2) } else { (significand, shift) };
        let (kept, dropped, half) =
            (significand >> shift, significand & ((1 << shift) - 1), 1 << shift >> 1);
        let up = dropped != 0
            && match self {
                Self::NearestEven => dropped > half || (dropped == half && kept & 1 == 1),
                Self::NearestAway => dropped >= half,
                Self::Zero => false,
                Self::Down => negative,
                Self::Up => !negative,
            };
        kept + u128::from(up)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Exact {
    Nan,
    /// True if negative.
    Infinite(bool),
    /// Negative or not, then `s` and `e` of `s * 2^e`. `s` is below 2^127.
    Finite(bool, u128, i32),
}

use Exact::{Finite, Infinite, Nan};

/// Moves the leading bit to position 125.
fn normalize(significand: u128, exponent: i32) -> (u128, i32) {
    let shift = significand.leading_zeros() - 2;
    (significand << shift, exponent - shift as i32)
}

impl Exact {
    pub const ONE: Self = Finite(false, 1, 0);

    pub fn from_integer(value: i128) -> Self {
        Finite(value < 0, value.unsigned_abs(), 0)
    }

    pub fn negate(self) -> Self {
        self.mul(Finite(true, 1, 0))
    }

    /// Both must have come from a format, so that the product fits.
    pub fn mul(self, other: Self) -> Self {
        match (self, other) {
            (Nan, _)
            | (_, Nan)
            | (Infinite(_), Finite(_, 0, _))
            | (Finite(_, 0, _), Infinite(_)) => Nan,
            (Finite(p, a, e), Finite(q, b, f)) => Finite(p != q, a * b, e + f),
            (Infinite(p) | Finite(p, ..), Infinite(q) | Finite(q, ..)) => Infinite(p != q),
        }
    }

    /// The rounding mode gives the sign of an exact zero.
    pub fn add(self, other: Self, rounding: Rounding) -> Self {
        let zero = Finite(rounding == Rounding::Down, 0, 0);
        match (self, other) {
            (Nan, _) | (_, Nan) => Nan,
            (Infinite(p), Infinite(q)) if p != q => Nan,
            (Finite(p, 0, _), Finite(q, 0, _)) if p != q => zero,
            (Infinite(_), _) | (_, Finite(_, 0, _)) => self,
            (_, Infinite(_)) | (Finite(_, 0, _), _) => other,
            (Finite(p, a, e), Finite(q, b, f)) => {
                let ((a, e), (b, f)) = (normalize(a, e), normalize(b, f));
                let ((negative, large, exponent), small) =
                    if (e, a) >= (f, b) { ((p, a, e), b) } else { ((q, b, f), a) };
                let shift = e.abs_diff(f).min(127);
                let small = small >> shift | u128::from(small >> shift << shift != small);
                match if p == q { large + small } else { large - small } {
                    0 => zero,
                    sum => Finite(negative, sum, exponent),
                }
            }
        }
    }

    pub fn div(self, other: Self) -> Self {
        match (self, other) {
            (Nan, _)
            | (_, Nan)
            | (Infinite(_), Infinite(_))
            | (Finite(_, 0, _), Finite(_, 0, _)) => Nan,
            (Infinite(p), Finite(q, ..)) | (Finite(p, ..), Finite(q, 0, _)) => Infinite(p != q),
            (Finite(p, ..), Infinite(q)) | (Finite(p, 0, _), Finite(q, ..)) => Finite(p != q, 0, 0),
            (Finite(p, a, e), Finite(q, b, f)) => {
                let (a, e) = normalize(a, e);
                Finite(p != q, (a / b) | u128::from(a % b != 0), e - f)
            }
        }
    }

    pub fn sqrt(self) -> Self {
        match self {
            Finite(_, 0, _) | Infinite(false) => self,
            Nan | Infinite(true) | Finite(true, ..) => Nan,
            Finite(false, a, e) => {
                let (a, e) = normalize(a, e);
                let (a, e) = (a << (e & 1), e - (e & 1));
                let root = a.isqrt();
                Finite(false, root | u128::from(root * root != a), e / 2)
            }
        }
    }

    /// The nearest whole number in the given direction.
    pub fn integral(self, rounding: Rounding) -> Self {
        match self {
            Finite(negative, a, e) if e < 0 => {
                Finite(negative, rounding.shift_right(negative, a, e.unsigned_abs()), 0)
            }
            _ => self,
        }
    }

    /// Rounds to a whole number, or to some value past 2^64 if it is that large. NaN gives `None`.
    pub fn to_integer(self, rounding: Rounding) -> Option<i128> {
        let (negative, magnitude) = match self.integral(rounding) {
            Nan => return None,
            Infinite(negative) => (negative, 1 << 65),
            Finite(negative, a, e) => (negative, (a as i128) << e.min(65)),
        };
        Some(if negative { -magnitude } else { magnitude })
    }
}

/// A sign bit, then this many bits of exponent and of fraction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Format {
    pub exponent: u32,
    pub fraction: u32,
}

impl Format {
    pub const F16: Self = Self { exponent: 5, fraction: 10 };
    pub const BF16: Self = Self { exponent: 8, fraction: 7 };
    pub const TF32: Self = Self { exponent: 8, fraction: 10 };
    pub const F32: Self = Self { exponent: 8, fraction: 23 };
    pub const F64: Self = Self { exponent: 11, fraction: 52 };
    /// Has no infinity: the top exponent holds numbers, but for the one NaN.
    pub const E4M3: Self = Self { exponent: 4, fraction: 3 };
    pub const E5M2: Self = Self { exponent: 5, fraction: 2 };

    /// The format of a floating-point type's elements.
    pub fn of(ty: Type) -> Option<Self> {
        Some(match ty {
            Type::F16 | Type::F16x2 => Self::F16,
            Type::Bf16 | Type::Bf16x2 => Self::BF16,
            Type::F32 => Self::F32,
            Type::F64 => Self::F64,
            _ => return None,
        })
    }

    pub fn sign(self) -> u64 {
        1 << (self.exponent + self.fraction)
    }

    pub fn bias(self) -> i32 {
        ones(self.exponent - 1) as i32
    }

    /// The first magnitude that is not a finite number.
    pub fn infinity(self) -> u64 {
        if self == Self::E4M3 { 0x7f } else { ones(self.exponent) << self.fraction }
    }

    pub fn one(self) -> u64 {
        (self.bias() as u64) << self.fraction
    }

    /// The NaN that the GPU makes.
    pub fn nan(self) -> u64 {
        if self == Self::F64 { 0xfff8 << 48 } else { self.sign() - 1 }
    }

    pub fn magnitude(self, bits: u64) -> u64 {
        bits & (self.sign() - 1)
    }

    pub fn is_nan(self, bits: u64) -> bool {
        self.magnitude(bits) + u64::from(self == Self::E4M3) > self.infinity()
    }

    /// If `flush`, turns a subnormal number into a zero of the same sign.
    pub fn flush(self, bits: u64, flush: bool) -> u64 {
        if flush && self.magnitude(bits) >> self.fraction == 0 { bits & self.sign() } else { bits }
    }

    /// Clamps to [0, 1], with NaN as 0.
    pub fn saturate(self, bits: u64) -> u64 {
        if bits > self.infinity() { 0 } else { bits.min(self.one()) }
    }

    /// Turns negative numbers into 0.
    pub fn relu(self, bits: u64) -> u64 {
        if bits & self.sign() != 0 { 0 } else { bits }
    }

    /// Turns an infinity into the largest finite number.
    pub fn keep_finite(self, bits: u64) -> u64 {
        bits - u64::from(self.magnitude(bits) == self.infinity())
    }

    pub fn decode(self, bits: u64) -> Exact {
        let (negative, magnitude) = (bits & self.sign() != 0, self.magnitude(bits));
        if magnitude >= self.infinity() {
            return if self.is_nan(bits) { Nan } else { Infinite(negative) };
        }
        let biased = (magnitude >> self.fraction) as i32;
        let significand = magnitude & ones(self.fraction) | u64::from(biased != 0) << self.fraction;
        Finite(negative, significand.into(), biased.max(1) - self.bias() - self.fraction as i32)
    }

    pub fn round(self, value: Exact, rounding: Rounding) -> u64 {
        let (negative, magnitude) = match value {
            Nan => return self.nan(),
            Infinite(negative) => (negative, self.infinity()),
            Finite(negative, 0, _) => (negative, 0),
            Finite(negative, significand, exponent) => {
                let biased = (exponent + significand.ilog2() as i32 + self.bias()).max(1);
                let shift = biased - self.bias() - self.fraction as i32 - exponent;
                let rounded = match u32::try_from(shift) {
                    Ok(shift) => rounding.shift_right(negative, significand, shift),
                    Err(_) => significand << -shift,
                };
                // The leading bit, and a carry out of it, add themselves to the exponent.
                let magnitude = ((biased as u128 - 1) << self.fraction) + rounded;
                let inwards = rounding == Rounding::Zero
                    || rounding == if negative { Rounding::Up } else { Rounding::Down };
                (negative, magnitude.min((self.infinity() - u64::from(inwards)).into()) as u64)
            }
        };
        magnitude | if negative { self.sign() } else { 0 }
    }

    /// As `round`; if `flush`, gives zero for a value that is too small even with all its digits.
    pub fn round_flushed(self, value: Exact, rounding: Rounding, flush: bool) -> u64 {
        let bits = self.round(value, rounding);
        let doubled = || self.magnitude(self.round(value.mul(Finite(false, 1, 1)), rounding));
        if flush && doubled() >> self.fraction < 2 { bits & self.sign() } else { bits }
    }

    /// Exact, for every format but `F64` itself needs fewer bits.
    pub fn to_f64(self, bits: u64) -> f64 {
        match self {
            Self::F64 => f64::from_bits(bits),
            Self::F32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(Self::F64.round(self.decode(bits), Rounding::Zero)),
        }
    }

    pub fn nearest(self, value: f64) -> u64 {
        self.round(Self::F64.decode(value.to_bits()), Rounding::NearestEven)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn number() -> impl Strategy<Value = f64> {
        prop_oneof![proptest::num::f64::ANY, -4.0..4.0, (-9..9).prop_map(f64::from)]
    }

    fn same(exact: Exact, host: f64) -> bool {
        let bits = Format::F64.round(exact, Rounding::NearestEven);
        bits == host.to_bits() || (host.is_nan() && exact == Nan)
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(20_000))]

        #[test]
        fn nearest_agrees_with_the_host(a in number(), b in number(), c in number()) {
            let [x, y, z] = [a, b, c].map(|value| Format::F64.decode(value.to_bits()));
            prop_assert!(same(x.add(y, Rounding::NearestEven), a + b));
            prop_assert!(same(x.mul(y).add(z, Rounding::NearestEven), a.mul_add(b, c)));
            prop_assert!(same(x.div(y), a / b));
            prop_assert!(same(x.sqrt(), a.sqrt()));
            prop_assert!(same(x.integral(Rounding::Down), a.floor()));
            prop_assert!(a.is_nan() || Format::F32.nearest(a) == u64::from((a as f32).to_bits()));
        }

        #[test]
        fn directed_roundings_are_neighbours_around_the_value(a in number().prop_filter("a number", |a| !a.is_nan())) {
            let [down, up] = [Rounding::Down, Rounding::Up]
                .map(|rounding| f32::from_bits(Format::F32.round(Format::F64.decode(a.to_bits()), rounding) as u32));
            prop_assert!(f64::from(down) <= a && a <= f64::from(up));
            prop_assert!(down == up || down.next_up() == up);
        }
    }
}
