//! What a reduction computes.

use crate::algo::Number;
use crate::algo::number::Sealed as _;

/// A way to combine elements of type `T`: [`Sum`], [`Min`] or [`Max`].
pub trait Operator<T>: Sealed<T, Self::Output> + Send + Sync + 'static {
    /// The type of the result.
    type Output: crate::DeviceType;
}

/// How an operator is put to the kernel.
pub struct Recipe<R> {
    /// The kernel's macros, by name.
    pub defines: [(&'static str, &'static str); 5],
    /// The result for no elements.
    pub empty: R,
    pub from_low_bits: fn(u128) -> R,
}

pub trait Sealed<T, R> {
    const RECIPE: Recipe<R>;
}

const fn recipe<T: Number, R: Number>(operator: &'static str, empty: R) -> Recipe<R> {
    let defines = [
        ("INPUT", T::CPP),
        ("WIDE", T::CPP_WIDE),
        ("OUTPUT", R::CPP),
        ("TOTAL", R::CPP_WIDE),
        ("OPERATOR", operator),
    ];
    Recipe { defines, empty, from_low_bits: R::from_low_bits }
}

/// The sum, as a [`Number::Sum`]. Integers wrap at that type's width. With no elements it is 0.
#[derive(Clone, Copy, Debug)]
pub struct Sum;

/// The least element. As with [`f32::min`], a NaN is passed over unless all are NaN. With no
/// elements it is the type's greatest value, or infinity.
#[derive(Clone, Copy, Debug)]
pub struct Min;

/// The greatest element. As with [`f32::max`], a NaN is passed over unless all are NaN. With no
/// elements it is the type's least value, or minus infinity.
#[derive(Clone, Copy, Debug)]
pub struct Max;

impl<T: Number> Operator<T> for Sum {
    type Output = T::Sum;
}

impl<T: Number> Sealed<T, T::Sum> for Sum {
    const RECIPE: Recipe<T::Sum> = recipe::<T, _>("Sum", T::Sum::ZERO);
}

impl<T: Number> Operator<T> for Min {
    type Output = T;
}

impl<T: Number> Sealed<T, T> for Min {
    const RECIPE: Recipe<T> = recipe::<T, _>("Min", T::RANGE.1);
}

impl<T: Number> Operator<T> for Max {
    type Output = T;
}

impl<T: Number> Sealed<T, T> for Max {
    const RECIPE: Recipe<T> = recipe::<T, _>("Max", T::RANGE.0);
}
