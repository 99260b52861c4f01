//! Inputs, and the host's side of the arithmetic.

use std::cmp::Ordering;
use std::fmt::Debug;

use warpglass::algo::{Function, Number};
use warpglass::{DeviceType, bf16, f16};

pub struct Noise(pub u64);

#[derive(Clone, Copy, Debug)]
pub enum Texture {
    Random,
    /// Zeros and extremes of both signs, infinities and NaNs, whatever the type is.
    Special,
    /// Only some of the bytes vary.
    Sparse,
    ShortRuns,
    LongRuns,
    Constant,
}

impl Texture {
    pub const ALL: [Self; 7] = {
        use Texture::*;
        [Random, Random, Special, Sparse, ShortRuns, LongRuns, Constant]
    };
}

impl Noise {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb).rotate_left(31)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.bits() % bound as u64) as usize
    }

    pub fn values<T: DeviceType>(&mut self, len: usize, texture: Texture) -> Vec<T> {
        let size = size_of::<T>();
        let mut bytes: Vec<u8> = (0..size).map(|_| self.bits() as u8).collect();
        let varying = self.bits();
        let next = |_| {
            let mut mask = match texture {
                Texture::Random => u64::MAX,
                Texture::Sparse => varying,
                Texture::ShortRuns if self.below(3) == 0 => u64::MAX,
                Texture::LongRuns if self.below(1 + len / 4) == 0 => u64::MAX,
                _ => 0,
            };
            for byte in &mut bytes {
                mask = mask.rotate_right(1);
                if mask & 1 == 1 {
                    *byte = self.bits() as u8;
                }
            }
            if let Texture::Special = texture {
                let top =
                    [0, 1, 0x7c00, 0x7f80, 0x7ff0, 0x7fff][self.below(6)] | self.below(2) << 15;
                bytes.fill([0, 0, 0xff][self.below(3)]);
                bytes.iter_mut().rev().zip([top >> 8, top]).for_each(|(to, byte)| *to = byte as u8);
            }
            unsafe { bytes.as_ptr().cast::<T>().read_unaligned() }
        };
        (0..len).map(next).collect()
    }
}

/// A number whose sums are exact in any order, if it is [`tame`](Self::tame).
pub trait Arithmetic:
    Number<Sum: Default + PartialEq + Debug> + PartialOrd + Debug + Default
{
    const LEAST: Self;
    const GREATEST: Self;

    fn tame(self) -> Self;
    fn plus(sum: Self::Sum, value: Self) -> Self::Sum;
    fn widen(self) -> Self::Sum;
    fn narrow(sum: Self::Sum) -> Self;

    fn is_nan(self) -> bool {
        self.partial_cmp(&self).is_none()
    }

    /// The documented order.
    fn order(&self, other: &Self) -> Ordering {
        self.partial_cmp(other).unwrap_or_else(|| self.is_nan().cmp(&other.is_nan()))
    }

    fn total(values: &[Self]) -> Self::Sum {
        values.iter().copied().fold(Self::Sum::default(), Self::plus)
    }
}

macro_rules! integers {
    ($($ty:ty)*) => {$(
        impl Arithmetic for $ty {
            const LEAST: Self = Self::MIN;
            const GREATEST: Self = Self::MAX;

            fn tame(self) -> Self { self }
            fn plus(sum: Self::Sum, value: Self) -> Self::Sum { sum.wrapping_add(value.widen()) }
            fn widen(self) -> Self::Sum { self as _ }
            fn narrow(sum: Self::Sum) -> Self { sum as _ }
        }
    )*};
}

integers!(i8 i16 i32 i64 isize i128 u8 u16 u32 u64 usize u128);

macro_rules! floats {
    ($($ty:ty: $narrow:expr),*) => {$(
        impl Arithmetic for $ty {
            const LEAST: Self = Self::NEG_INFINITY;
            const GREATEST: Self = Self::INFINITY;

            fn tame(self) -> Self { Self::from(self.to_bits() as i8 / 4) }
            fn plus(sum: Self::Sum, value: Self) -> Self::Sum { sum + value.widen() }
            fn widen(self) -> Self::Sum { self.into() }
            fn narrow(sum: Self::Sum) -> Self { $narrow(sum) }
        }
    )*};
}

floats!(f16: f16::from_f32, bf16: bf16::from_f32, f32: f32::from, f64: f64::from);

pub fn tame<T: Arithmetic>(values: Vec<T>) -> Vec<T> {
    values.into_iter().map(T::tame).collect()
}

/// A type with an operator that does not commute, and an order with ties.
pub trait Record: DeviceType + PartialEq + Debug {
    const THEN: &str;
    const KEY: &str;

    fn then(self, other: Self) -> Self;
    fn key(&self) -> u8;

    fn combine() -> Function<fn(Self, Self) -> Self> {
        unsafe { Function::from_cpp(Self::THEN) }
    }

    fn before() -> Function<fn(Self, Self) -> bool> {
        unsafe { Function::from_cpp(format!("return u8(a{0}) < u8(b{0});", Self::KEY)) }
    }

    fn is_odd() -> Function<fn(Self) -> bool> {
        unsafe { Function::from_cpp(format!("return x{} & 1;", Self::KEY)) }
    }
}

/// `x * (scale | 1) + shift`, with padding.
#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
#[repr(C)]
pub struct Affine {
    pub scale: u32,
    pub shift: u64,
}

impl Record for Affine {
    const THEN: &str =
        "return {(a.scale | 1) * (b.scale | 1), u32(a.shift * (b.scale | 1) + b.shift)};";
    const KEY: &str = ".scale";

    fn then(self, other: Self) -> Self {
        let scale = other.scale | 1;
        let shift = (self.shift as u32).wrapping_mul(scale).wrapping_add(other.shift as u32);
        Self { scale: (self.scale | 1).wrapping_mul(scale), shift: shift.into() }
    }

    fn key(&self) -> u8 {
        self.scale as u8
    }
}

macro_rules! arrays {
    ($($word:ty),*) => {$(
        /// The first word of the left, and the sums of the others.
        impl<const N: usize> Record for [$word; N] {
            const THEN: &str = "for (int i = 1; i < sizeof a / sizeof a[0]; i++) a[i] += b[i]; return a;";
            const KEY: &str = "[0]";

            fn then(self, other: Self) -> Self {
                std::array::from_fn(|i| self[i].wrapping_add(if i == 0 { 0 } else { other[i] }))
            }

            fn key(&self) -> u8 {
                self[0] as u8
            }
        }
    )*};
}

arrays!(u8, u64);

/// Of a size that divides nothing.
pub type Odd = [u8; 3];
/// As large as an element may be.
pub type Largest = [u64; 32];

/// The halves of a `u32`: the high one of the left, and the sum of the low ones.
impl Record for u32 {
    const THEN: &str = "return a >> 16 << 16 | u16(a + b);";
    const KEY: &str = "";

    fn then(self, other: Self) -> Self {
        self >> 16 << 16 | self.wrapping_add(other) & 0xffff
    }

    fn key(&self) -> u8 {
        *self as u8
    }
}
