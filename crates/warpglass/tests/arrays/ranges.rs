//! `arange` leaves out its end and `linspace` has it, however the numbers round.

use proptest::prelude::*;
use warpglass::array::{Array, Real};
use warpglass::kernel::Scalar;
use warpglass::{Result, bf16, f16};

use crate::cases::stream;
use crate::support::seeded;

/// Its length, once each element has been seen to lie from `start` up to but without `end`.
#[track_caller]
fn counted<T: Real>(numbers: [f64; 3]) -> usize {
    let [start, end, step] = numbers.map(Scalar::cast::<T>);
    let values = Array::arange(&stream(), start, end, step).unwrap().to_vec().unwrap();
    let is_within = |&x: &T| match step > T::default() {
        true => start <= x && x < end,
        false => start >= x && x > end,
    };
    assert!(values.iter().all(is_within), "{numbers:?} ends with {:?}", values.last());
    values.len()
}

#[test]
fn arange_leaves_out_its_end_in_every_type() {
    for (numbers, len) in [
        ([0., 1., 0.01], 100),
        ([0., -1., -0.01], 100),
        ([1., 0., -0.01], 100),
        ([1., 1.3, 0.1], 3),
        ([0., 2.1, 0.7], 3),
        ([0., 1., 1. / 49.], 49),
        ([0., 1.05, 0.1], 11),
        ([0., 0.001, 5.], 1),
        ([1., 1., 0.1], 0),
    ] {
        let lens = [counted::<f64>, counted::<f32>, counted::<f16>, counted::<bf16>];
        assert_eq!(lens.map(|count| count(numbers)), [len; 4], "{numbers:?}");
    }
}

#[test]
fn arange_keeps_an_element_that_is_just_short_of_its_end() {
    assert_eq!(counted::<f64>([0., 1. + 1e-15, 0.1]), 11);
    assert_eq!(counted::<f32>([0., 16_000_001., 16_000.]), 1001);
    assert_eq!(counted::<f64>([1e15, 1e15 + 10., 3.]), 4);
    assert_eq!(counted::<f64>([0., 1e-300, 1e300]), 1);
    // These types cannot tell the last few from the end.
    assert_eq!(counted::<f16>([0., 4096., 1.]), 4096);
    assert_eq!(counted::<bf16>([0., -1024., -0.5]), 2048);
}

#[test]
fn integer_ranges_reach_the_limits_of_their_types() -> Result<()> {
    let stream = stream();
    let top = Array::arange(&stream, u64::MAX - 4, u64::MAX, 2)?;
    assert_eq!(top.to_vec()?, [u64::MAX - 4, u64::MAX - 2]);
    assert_eq!(Array::arange(&stream, i8::MAX, i8::MIN, -128)?.to_vec()?, [127, -1]);
    Ok(())
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_range_of_decimals_has_the_length_of_exact_arithmetic(
        start in -2000..2000i32, step in 1..60i32, len in 0..200i32, short in 0..3i32,
        places in -9..5i32, is_falling: bool,
    ) {
        let sign = if is_falling { -1 } else { 1 };
        let end = start + sign * (len * step - short % step);
        let numbers = [start, end, sign * step].map(|it| f64::from(it) / 10f64.powi(places));
        prop_assert_eq!([counted::<f32>(numbers), counted::<f64>(numbers)], [len as usize; 2]);
    }

    #[test]
    fn linspace_runs_from_its_start_to_its_end(start in -1e3..1e3f32, end in -1e3..1e3f32, len in 2..300usize) {
        let values = Array::linspace(&stream(), start, end, len)?.to_vec()?;
        prop_assert_eq!((values.len(), values[0], values[len - 1]), (len, start, end));
        prop_assert!(values.is_sorted_by(|a, b| a == b || (a < b) == (start < end)));
    }
}
