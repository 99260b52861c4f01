use std::fmt::Debug;

use warpglass::ErrorKind::{BadData, InvalidUse};
use warpglass::algo::{ArgMin, Fold, Operator, Sum, scratch, segmented_reduce};
use warpglass::{DeviceType, Result, bf16};

use crate::cases::{Case, Reach, TINY_AND_WIDE, check, tuned};
use crate::reduce::first_best;
use crate::support::refused;
use crate::values::{Affine, Arithmetic, Largest, Odd, Record, tame};

/// A few long segments or many short ones, with empty ones, and not always from end to end.
fn offsets(case: &mut Case) -> Vec<i64> {
    let (len, noise) = (case.len, &mut case.noise);
    let (most, unit) = ([3, 40, len + 2][noise.below(3)], [1, 1, 64][noise.below(3)]);
    let count = 1 + noise.below(most);
    let mut offsets: Vec<_> =
        (0..count).map(|_| (noise.below(len + 1) / unit * unit) as i64).collect();
    offsets.extend([0, len as i64].repeat(noise.below(3)));
    offsets.sort();
    offsets
}

fn reduces<T: DeviceType, Op: Operator<T, Output: Debug>>(
    case: &mut Case,
    values: &[T],
    operator: Op,
    expected: impl Fn(&[T], usize) -> Op::Output,
) -> Result<()> {
    let offsets = offsets(case);
    let each =
        |ends: &[i64]| expected(&values[ends[0] as usize..ends[1] as usize], ends[0] as usize);
    let expected: Vec<_> = offsets.windows(2).map(each).collect();
    let (input, offsets, (mut output, _)) =
        (case.upload(values)?, case.upload(&offsets)?, case.output(expected.len())?);
    let mut scratch =
        case.scratch(scratch::segmented_reduce::<T, Op::Output>(&case.stream, case.len))?;
    segmented_reduce(scratch.on(), input.read(), offsets.read(), operator, output.write())?;
    output.expect(&expected)
}

fn sums<T: Arithmetic>(reach: Reach) {
    check(reach, |case| {
        let values = tame::<T>(case.values());
        reduces(case, &values, Sum, |segment, _| T::total(segment))
    });
}

for_types!(sums: sums(Reach::Tiny): i16, u64, i128, bf16);
for_types!(tuned_sums: sums(Reach::Every): u8, f32);

fn in_order<T: Record>(reach: Reach) {
    check(reach, |case| {
        let (values, start) = (case.values::<T>(), case.output::<T>(1)?.1[0]);
        let fold = |segment: &[T], _| segment.iter().copied().fold(start, T::then);
        reduces(case, &values, Fold(start, &T::combine()), fold)
    });
}

for_types!(in_order: in_order(Reach::Every): padded = Affine);
for_types!(in_order_too: in_order(Reach::Tiny): odd = Odd, largest = Largest);

#[test]
fn an_arg_min_gives_positions_in_the_whole_input() {
    check(Reach::Tiny, |case| {
        let values = case.values::<i32>();
        reduces(case, &values, ArgMin, |segment, start| first_best(segment, start, false))
    });
}

#[test]
fn any_one_bad_offset_is_found() {
    check(Reach::Tiny, |case| {
        let mut offsets = [vec![0], offsets(case)].concat();
        let at = 1 + case.noise.below(offsets.len() - 1);
        offsets[at] = [-1, case.len as i64 + 1, offsets[at - 1] - 1, i64::MAX][case.noise.below(4)];
        let (input, (mut output, _)) =
            (case.stream.zeros::<u8>(case.len)?, case.output(offsets.len() - 1)?);
        let uploaded = case.upload(&offsets)?;
        segmented_reduce(&case.stream, &input, uploaded.read(), Sum, output.write())?;
        refused(case.stream.synchronize(), BadData, &[&offsets[at].to_string(), "not a range"]);
        output.download().map(drop)
    });
}

#[test]
fn mistakes_are_named() -> Result<()> {
    let stream = tuned(&TINY_AND_WIDE, 0);
    let (input, mut output) = (stream.zeros::<f32>(10)?, stream.zeros(2)?);
    let outcome = segmented_reduce(&stream, &input, &stream.upload(&[0i64, 5])?, Sum, &mut output);
    refused(outcome, InvalidUse, &["2 offsets for 2 outputs", "pass 3"]);
    segmented_reduce(&stream, &input, &stream.upload(&[0i64, 5, 4])?, Sum, &mut output)?;
    refused(stream.download(&output), BadData, &["segment 1 is 5..4", "its 10 elements"]);
    Ok(())
}
