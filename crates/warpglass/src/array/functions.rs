//! What an expression does to each element. These are `#[device]` functions like a user's, so arrays
//! and kernels cannot disagree about a number.

// A test of `x != x` serves integers and floats alike.
#![allow(clippy::eq_op)]

use std::ops::Neg;

use crate::__private::{Callee, Describe};
use crate::kernel::{Float, Integer, Scalar, device};

pub const fn describe<F: Callee>() -> Describe {
    F::DESCRIBE.expect("it is a `#[device]` function")
}

macro_rules! functions {
    ($($bound:ident { $(fn $name:ident($($x:ident: $ty:ty),*) -> $result:ty $body:block)* })*) => {$($(
        #[device]
        pub fn $name<T: $bound>($($x: $ty),*) -> $result $body
    )*)*};
}

functions! {
    Scalar {
        fn add(a: T, b: T) -> T { a + b }
        fn sub(a: T, b: T) -> T { a - b }
        fn mul(a: T, b: T) -> T { a * b }
        fn square(x: T) -> T { x * x }
        // Adding zero turns -0 into +0.
        fn abs(x: T) -> T { if x < T::ZERO { T::ZERO - x } else { x + T::ZERO } }
        fn sign(x: T) -> T { if x > T::ZERO { T::ONE } else if x < T::ZERO { T::ZERO - T::ONE } else { x + T::ZERO } }
        fn minimum(a: T, b: T) -> T { if a < b || a != a { a } else { b } }
        fn maximum(a: T, b: T) -> T { if a > b || a != a { a } else { b } }
        fn eq(a: T, b: T) -> bool { a == b }
        fn ne(a: T, b: T) -> bool { a != b }
        fn lt(a: T, b: T) -> bool { a < b }
        fn le(a: T, b: T) -> bool { a <= b }
        fn gt(a: T, b: T) -> bool { a > b }
        fn ge(a: T, b: T) -> bool { a >= b }
    }
    Integer {
        fn bitand(a: T, b: T) -> T { a & b }
        fn bitor(a: T, b: T) -> T { a | b }
        fn bitxor(a: T, b: T) -> T { a ^ b }
        fn shl(x: T, by: u32) -> T { x << by }
        fn shr(x: T, by: u32) -> T { x >> by }
        fn pow(x: T, exponent: u32) -> T { x.pow(exponent) }
        // The least number over -1 wraps to itself. The formula reports a divisor of zero.
        fn integer_div(a: T, b: T) -> T { a.checked_div(b).unwrap_or(a) }
        fn integer_rem(a: T, b: T) -> T { a.checked_rem(b).unwrap_or(T::ZERO) }
        fn integer_floor_div(a: T, b: T) -> T {
            let quotient = integer_div(a, b);
            if is_rounded_up(integer_rem(a, b), b) { quotient - T::ONE } else { quotient }
        }
        fn integer_modulo(a: T, b: T) -> T {
            let rest = integer_rem(a, b);
            if is_rounded_up(rest, b) { rest + b } else { rest }
        }
    }
    Float {
        fn float_div(a: T, b: T) -> T { a / b }
        fn float_rem(a: T, b: T) -> T { a % b }
        fn float_modulo(a: T, b: T) -> T {
            let rest = a % b;
            if is_rounded_up(rest, b) { rest + b } else { rest.copysign(b) }
        }
        fn powi(x: T, exponent: i32) -> T { x.powi(exponent) }
        fn powf(x: T, exponent: T) -> T { x.powf(exponent) }
        fn atan2(y: T, x: T) -> T { y.atan2(x) }
        fn hypot(x: T, y: T) -> T { x.hypot(y) }
        fn copysign(x: T, sign: T) -> T { x.copysign(sign) }
        fn mul_add(x: T, a: T, b: T) -> T { x.mul_add(a, b) }
        fn is_nan(x: T) -> bool { x.is_nan() }
        fn is_finite(x: T) -> bool { x.is_finite() }
        fn is_infinite(x: T) -> bool { x.is_infinite() }
    }
}

/// Gives a macro the methods of floats that take nothing more, and that arrays have too.
macro_rules! with_float_methods {
    ($then:ident) => {
        $then! {
            recip sqrt cbrt floor ceil round round_ties_even trunc fract exp exp2 exp_m1 ln ln_1p log2
            log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh
        }
    };
}

pub(super) use with_float_methods;

macro_rules! float_functions {
    ($($name:ident)*) => { functions! { Float { $(fn $name(x: T) -> T { x.$name() })* } } };
}

with_float_methods!(float_functions);

/// Whether a division that left `rest` has rounded up, in going towards zero.
#[device]
fn is_rounded_up<T: Scalar>(rest: T, divisor: T) -> bool {
    rest != T::ZERO && (rest < T::ZERO) != (divisor < T::ZERO)
}

/// It agrees with `float_modulo`, where the floor of the rounded quotient might not.
#[device]
pub fn float_floor_div<T: Float, Wide: Float>(a: T, b: T) -> T {
    let (a, b) = (a.cast::<Wide>(), b.cast::<Wide>());
    if b == Wide::ZERO {
        return (a / b).cast();
    }
    let rest = a % b;
    let towards_zero = ((a - rest) / b).round();
    let down = if is_rounded_up(rest, b) { towards_zero - Wide::ONE } else { towards_zero };
    down.copysign(a / b).cast()
}

#[device]
pub fn neg<T: Scalar + Neg<Output = T>>(x: T) -> T {
    -x
}

#[device]
pub fn cast<T: Scalar, U: Scalar>(x: T) -> U {
    x.cast()
}
