//! The element types of algorithms, and their spellings in kernels.

use crate::{DeviceType, bf16, f16};

/// An integer of any width, [`f16`](struct@f16), [`bf16`], `f32` or `f64`.
pub trait Number: DeviceType + Sealed {
    /// The type of a [sum](super::Sum): 64 bits for the narrower integers, so that it does not
    /// overflow, and `f32` for the 16-bit floats. Otherwise it is the type itself.
    type Sum: Number;
}

pub trait Sealed: Sized {
    /// Its name in C++.
    const CPP: &'static str;
    /// The C++ type to compute in, of 32 bits or more. It holds the sum of 16 narrower elements.
    const CPP_WIDE: &'static str;
    const ZERO: Self;
    /// The least and the greatest value; infinities for floats.
    const RANGE: (Self, Self);

    /// The value whose bytes are the low ones of `bits`.
    fn from_low_bits(bits: u128) -> Self;
}

macro_rules! numbers {
    // `Self::$least` and `Self::$greatest` are the range; `$from_bits` converts.
    ($least:ident..=$greatest:ident, $from_bits:path;
     $($ty:ty => $sum:ty, $cpp:literal, $wide:literal;)*) => {$(
        impl Number for $ty {
            type Sum = $sum;
        }

        impl Sealed for $ty {
            const CPP: &'static str = $cpp;
            const CPP_WIDE: &'static str = $wide;
            const ZERO: Self = $from_bits(0);
            const RANGE: (Self, Self) = (Self::$least, Self::$greatest);

            fn from_low_bits(bits: u128) -> Self {
                $from_bits(bits as _)
            }
        }
    )*};
}

numbers! {
    MIN..=MAX, std::convert::identity;
    i8 => i64, "signed char", "int";
    i16 => i64, "short", "int";
    i32 => i64, "int", "int";
    i64 => i64, "long long", "long long";
    isize => isize, "long long", "long long";
    i128 => i128, "__int128", "__int128";
    u8 => u64, "unsigned char", "unsigned";
    u16 => u64, "unsigned short", "unsigned";
    u32 => u64, "unsigned", "unsigned";
    u64 => u64, "unsigned long long", "unsigned long long";
    usize => usize, "unsigned long long", "unsigned long long";
    u128 => u128, "unsigned __int128", "unsigned __int128";
}

numbers! {
    NEG_INFINITY..=INFINITY, Self::from_bits;
    f16 => f32, "__half", "float";
    bf16 => f32, "__nv_bfloat16", "float";
    f32 => f32, "float", "float";
    f64 => f64, "double", "double";
}
