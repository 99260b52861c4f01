//! The element types of algorithms.

use crate::{DeviceType, bf16, f16};

/// An integer of any width, [`f16`](struct@f16), [`bf16`], `f32` or `f64`.
pub trait Number: DeviceType + Sealed {
    /// The type of a [sum](super::Sum): 64 bits for the narrower integers, so that it does not
    /// overflow, and `f32` for the 16-bit floats. Otherwise it is the type itself.
    type Sum: Number;
}

/// A type for positions and counts: an integer of 32 or 64 bits. A call is refused if its type is
/// too narrow for what it might have to hold.
pub trait Index: Number {}

/// A type whose every value is one of `U`: `U` itself, or a narrower number.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not fit in `{U}`",
    note = "a scan's output has the type of its input, or a wider one such as `u64` for `u32`"
)]
pub trait FitsIn<U>: DeviceType + SealedFit<U> {}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Unsigned,
    Signed,
    Float,
}

pub trait Sealed: Sized + PartialOrd + std::fmt::Debug {
    const CLASS: Class;
    const ZERO: Self;
    /// The least and the greatest value; infinities for floats.
    const RANGE: (Self, Self);

    /// Its bits, extended by its sign if it is an integer.
    fn extended_bits(self) -> u128;
    fn into_double(self) -> f64;
}

pub trait SealedFit<U> {}

macro_rules! integers {
    ($class:ident: $($ty:ty => $sum:ty),*) => {$(
        impl Number for $ty {
            type Sum = $sum;
        }

        impl Sealed for $ty {
            const CLASS: Class = Class::$class;
            const ZERO: Self = 0;
            const RANGE: (Self, Self) = (Self::MIN, Self::MAX);

            fn extended_bits(self) -> u128 {
                self as u128
            }

            fn into_double(self) -> f64 {
                self as f64
            }
        }
    )*};
}

integers!(Signed: i8 => i64, i16 => i64, i32 => i64, i64 => i64, isize => isize, i128 => i128);
integers!(Unsigned: u8 => u64, u16 => u64, u32 => u64, u64 => u64, usize => usize, u128 => u128);

macro_rules! floats {
    ($($ty:ty => $sum:ty),*) => {$(
        impl Number for $ty {
            type Sum = $sum;
        }

        impl Sealed for $ty {
            const CLASS: Class = Class::Float;
            const ZERO: Self = Self::from_bits(0);
            const RANGE: (Self, Self) = (Self::NEG_INFINITY, Self::INFINITY);

            fn extended_bits(self) -> u128 {
                self.to_bits().into()
            }

            fn into_double(self) -> f64 {
                self.into()
            }
        }
    )*};
}

floats!(f16 => f32, bf16 => f32, f32 => f32, f64 => f64);

impl Index for i32 {}
impl Index for u32 {}
impl Index for i64 {}
impl Index for u64 {}
impl Index for isize {}
impl Index for usize {}

impl<T: DeviceType> SealedFit<T> for T {}
impl<T: DeviceType> FitsIn<T> for T {}

macro_rules! fits {
    ($($narrow:ty: $($wide:ty)*;)*) => {$($(
        impl SealedFit<$wide> for $narrow {}
        impl FitsIn<$wide> for $narrow {}
    )*)*};
}

fits! {
    u8: u16 u32 u64 usize u128 i16 i32 i64 isize i128;
    u16: u32 u64 usize u128 i32 i64 isize i128;
    u32: u64 usize u128 i64 isize i128;
    u64: u128 i128;
    i8: i16 i32 i64 isize i128;
    i16: i32 i64 isize i128;
    i32: i64 isize i128;
    i64: i128;
    f16: f32 f64;
    bf16: f32 f64;
    f32: f64;
}
