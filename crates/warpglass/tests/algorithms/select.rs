use std::fmt::Debug;

use warpglass::ErrorKind::{BadData, InvalidUse};
use warpglass::algo::{NonZero, Not, Predicate, partition, partition_flagged, scratch, select};
use warpglass::algo::{select_flagged, unique, unique_by};
use warpglass::{DeviceType, Result, bf16, f16};

use crate::cases::{Case, Reach, TINY_AND_WIDE, check, tuned};
use crate::support::refused;
use crate::values::{Affine, Arithmetic, Largest, Odd, Record};

/// Into an output that is just long enough, or longer.
fn selects<T: DeviceType + Debug>(
    case: &mut Case,
    values: &[T],
    predicate: impl Predicate<T>,
    holds: impl Fn(&T) -> bool,
) -> Result<()> {
    let expected: Vec<T> = values.iter().copied().filter(holds).collect();
    let (spare, input, mut count) = (case.noise.below(2) * 100, case.upload(values)?, usize::MAX);
    let (mut output, at_first) = case.output(expected.len() + spare)?;
    let mut scratch = case.scratch(scratch::select::<T>(&case.stream, case.len))?;
    select(scratch.on(), input.read(), predicate, output.write(), &mut count)?;
    assert_eq!(count, expected.len());
    output.expect_start(&expected, &at_first)
}

fn ranges<T: Arithmetic>(reach: Reach) {
    check(reach, |case| {
        let values = case.values::<T>();
        let pivot = values.get(case.len / 2).copied().unwrap_or_default();
        selects(case, &values, pivot.., |x| *x >= pivot)
    });
}

for_types!(ranges: ranges(Reach::Tiny): i8, i16, i64, u128, f16, bf16, f64);
for_types!(tuned_ranges: ranges(Reach::Every): u8, u32);

#[test]
fn each_kind_of_predicate_means_what_it_does_in_rust() -> Result<()> {
    let values = [1., f32::NAN, 2., -0., 3., f32::INFINITY];
    let case = &mut Case::fixed(tuned(&TINY_AND_WIDE, 0), values.len());
    selects(case, &values, 1.0..3.0, |x| (1.0..3.0).contains(x))?;
    selects(case, &values, ..=2.0, |x| *x <= 2.)?;
    selects(case, &values, Not(1.0..=3.0), |x| !(1.0..=3.0).contains(x))?;
    selects(case, &values, NonZero, |x| *x != 0.)
}

fn partitions<T: Record>(reach: Reach) {
    check(reach, |case| {
        let values = case.values::<T>();
        let (odd, even): (Vec<T>, Vec<T>) = values.iter().partition(|x| x.key() % 2 == 1);
        let (input, (mut count, _)) = (case.upload(&values)?, case.output(1)?);
        let ((mut chosen, at_first), (mut rest, _)) =
            (case.output(case.len)?, case.output(even.len())?);
        let mut scratch = case.scratch(scratch::select::<T>(&case.stream, case.len))?;
        partition(
            scratch.on(),
            input.read(),
            &T::is_odd(),
            chosen.write(),
            rest.write(),
            count.write(),
        )?;
        count.expect(&[odd.len()])?;
        chosen.expect_start(&odd, &at_first)?;
        rest.expect(&even)
    });
}

for_types!(partitions: partitions(Reach::Every): u32, padded = Affine);
for_types!(partitions_too: partitions(Reach::Tiny): odd = Odd, largest = Largest);

fn flagged<T: DeviceType + Debug>(reach: Reach) {
    check(reach, |case| {
        let (values, flags) = (case.values::<T>(), case.values::<u8>());
        let flags: Vec<u8> = flags.into_iter().map(|flag| flag & 0x80).collect();
        let with = |wanted| values.iter().zip(&flags).filter(move |(_, flag)| **flag == wanted);
        let [set, clear] = [0x80, 0].map(|flag| with(flag).map(|(&x, _)| x).collect::<Vec<T>>());
        let (input, flags, mut count) = (case.upload(&values)?, case.upload(&flags)?, 0);
        let ((mut chosen, _), (mut rest, _)) = (case.output(set.len())?, case.output(clear.len())?);
        let mut scratch = case.scratch(scratch::select::<T>(&case.stream, case.len))?;
        if case.len % 2 == 0 {
            select_flagged(scratch.on(), input.read(), flags.read(), chosen.write(), &mut count)?;
        } else {
            partition_flagged(
                scratch.on(),
                input.read(),
                flags.read(),
                chosen.write(),
                rest.write(),
                &mut count,
            )?;
            rest.expect(&clear)?;
        }
        assert_eq!(count, set.len());
        chosen.expect(&set)
    });
}

for_types!(flagged: flagged(Reach::Tiny): u8, f64);

fn uniques<T: DeviceType + PartialEq + Debug>(reach: Reach) {
    check(reach, |case| {
        let mut values = case.values::<T>();
        let (input, (mut output, at_first), mut count) =
            (case.upload(&values)?, case.output(case.len)?, 0);
        unique(&case.stream, input.read(), output.write(), &mut count)?;
        values.dedup();
        assert_eq!(count, values.len());
        output.expect_start(&values, &at_first)
    });
}

for_types!(uniques: uniques(Reach::Tiny): u8, f16, padded = Affine, nested = [[f32; 2]; 2]);
for_types!(tuned_uniques: uniques(Reach::Every): f32);

#[test]
fn unique_by_compares_each_element_with_the_one_before_it() {
    check(Reach::Tiny, |case| {
        let values = case.values::<u32>();
        let stays = |&at: &usize| at == 0 || values[at - 1].key() >= values[at].key();
        let expected: Vec<u32> = (0..case.len).filter(stays).map(|at| values[at]).collect();
        let (input, (mut output, _)) = (case.upload(&values)?, case.output(expected.len())?);
        unique_by(&case.stream, input.read(), &u32::before(), output.write(), &mut 0)?;
        output.expect(&expected)
    });
}

#[test]
fn results_that_do_not_fit_are_an_error_and_overrun_nothing() -> Result<()> {
    let case = &mut Case::fixed(tuned(&TINY_AND_WIDE, 1), 0);
    let (stream, values) = (case.stream.clone(), (0..1000).collect::<Vec<u32>>());
    let (input, mut count) = (case.upload(&values)?, stream.zeros(1)?);
    let ((mut short, _), (mut long, _)) = (case.output(300)?, case.output(1000)?);
    let outcome = select(&stream, input.read(), 100.., short.write(), &mut 0);
    refused(outcome, BadData, &["900 results for an output with room for 300"]);
    short.expect(&values[100..400])?;

    partition(&stream, input.read(), &u32::is_odd(), long.write(), short.write(), &mut count)?;
    refused(stream.synchronize(), BadData, &["500 results for an output with room for 300"]);
    assert_eq!((stream.download(&count)?, short.download()?[299]), (vec![500], 598));

    let outcome = select_flagged(&stream, input.read(), &stream.zeros(7)?, long.write(), &mut 0);
    refused(outcome, InvalidUse, &["1000 elements, but 7 flags"]);
    Ok(())
}
