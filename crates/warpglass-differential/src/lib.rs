//! Random functions that the build script writes, and what they are made from. The test runs each on the
//! CPU and, from its own crate, on a device.
//!
//! `WARPGLASS_RANDOM_SEED` and `WARPGLASS_RANDOM_FUNCTIONS`, set for the build, choose others and more.

use std::ops::{Add, AddAssign, Neg};

use warpglass::kernel::*;

/// A function of four random words.
#[device]
pub trait Case {
    /// Gives a hash of all that it has computed.
    fn run(input: [u64; 4]) -> u64;
}

/// What is done with each [`Case`].
pub trait Visitor {
    /// `source` is its Rust.
    fn visit<C: Case>(&mut self, source: &str);
}

/// A struct for the functions to use.
#[device]
#[derive(Clone, Copy)]
pub struct Pair<A, B> {
    first: A,
    second: B,
}

#[device]
impl<A: Scalar, B: Scalar> Pair<A, B> {
    fn new(first: A, second: B) -> Self {
        Self { first, second }
    }

    fn total<T: Scalar>(&self) -> T {
        self.first.cast::<T>() + self.second.cast()
    }

    fn exchange(&mut self, first: A) -> A {
        let old = self.first;
        self.first = first;
        old
    }
}

#[device]
impl<A: Scalar, B: Scalar> Add for Pair<A, B> {
    type Output = Self;

    fn add(self, other: Self) -> Self::Output {
        Self::new(self.first + other.first, self.second + other.second)
    }
}

#[device]
impl<A: Scalar, B: Scalar> AddAssign<A> for Pair<A, B> {
    fn add_assign(&mut self, more: A) {
        self.first += more;
    }
}

#[device]
impl<A: Scalar, B: Float> Neg for Pair<A, B> {
    type Output = Self;

    fn neg(self) -> Self {
        Self { second: -self.second, ..self }
    }
}

/// Rust leaves a NaN's sign and payload unspecified.
#[device]
fn settled<T: Float>(x: T) -> T {
    if x.is_nan() { T::NAN } else { x }
}

#[device]
fn mix(hash: &mut u64, word: u128) {
    let product =
        u128::from(*hash ^ word as u64 ^ (word >> 64) as u64 >> 1) * 0x9e37_79b9_7f4a_7c15;
    *hash = (product >> 64) as u64 ^ (product as u64).rotate_left(17) ^ 1;
}

#[allow(warnings, clippy::all, arithmetic_overflow, overflowing_literals, unconditional_panic)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/functions.rs"));
}

pub use generated::visit_all;
