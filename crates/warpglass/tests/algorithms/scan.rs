use warpglass::ErrorKind::InvalidUse;
use warpglass::algo::{Max, Min, Sum, exclusive_scan, inclusive_scan, scratch};
use warpglass::{Result, bf16, f16};

use crate::cases::{Case, Reach, TINY, TINY_AND_WIDE, check, same, stream, tuned};
use crate::support::refused;
use crate::values::{Affine, Arithmetic, Largest, Noise, Odd, Record, tame};

/// `start`, and then what each of `values` makes of it.
fn running<T: Copy, S: Copy>(start: S, values: &[T], step: impl Fn(S, T) -> S) -> Vec<S> {
    let mut states = vec![start];
    values.iter().for_each(|&value| states.push(step(states[states.len() - 1], value)));
    states
}

fn sums<T: Arithmetic>(reach: Reach) {
    check(reach, |case| {
        let (values, (mut output, _)) = (tame::<T>(case.values()), case.output(case.len)?);
        let (input, start) = (case.upload(&values)?, values.last().copied().unwrap_or_default());
        let mut scratch = case.scratch(scratch::scan::<T>(&case.stream, case.len))?;
        exclusive_scan(scratch.on(), (input.read(), output.write()), start, Sum)?;
        let sums = running(start.widen(), &values, T::plus);
        output.expect(&sums[..case.len].iter().map(|&sum| T::narrow(sum)).collect::<Vec<_>>())?;
        input.expect(&values)
    });
}

for_types!(sums: sums(Reach::Tiny): i8, i16, i32, i64, i128, u16, u128, f16, bf16, f64);
for_types!(tuned_sums: sums(Reach::Every): u8, u32, u64, f32);

fn widening<T: Arithmetic + warpglass::algo::FitsIn<T::Sum>>(reach: Reach) {
    check(reach, |case| {
        let (values, (mut output, _)) =
            (tame::<T>(case.values()), case.output::<T::Sum>(case.len)?);
        let input = case.upload(&values)?;
        let mut scratch = case.scratch(scratch::scan::<T::Sum>(&case.stream, case.len))?;
        inclusive_scan(scratch.on(), (input.read(), output.write()), Sum)?;
        output.expect(&running(T::Sum::default(), &values, T::plus)[1..])
    });
}

for_types!(widening: widening(Reach::Tiny): i8, u32, f16);

fn extremes<T: Arithmetic>(reach: Reach) {
    check(reach, |case| {
        let values = tame::<T>(case.values());
        let (mut highs, mut lows) = (case.upload(&values)?, case.upload(&values)?);
        inclusive_scan(&case.stream, highs.write(), Max)?;
        highs.expect(&running(T::LEAST, &values, |a, b| if b > a { b } else { a })[1..])?;
        exclusive_scan(&case.stream, lows.write(), T::GREATEST, Min)?;
        lows.expect(&running(T::GREATEST, &values, |a, b| if b < a { b } else { a })[..case.len])
    });
}

for_types!(extremes: extremes(Reach::Tiny): i16, bf16);

fn scan_in_order<T: Record>(case: &mut Case) -> Result<()> {
    let values = case.values::<T>();
    let (mut data, combine) = (case.upload(&values)?, T::combine());
    let mut scratch = case.scratch(scratch::scan::<T>(&case.stream, case.len))?;
    inclusive_scan(scratch.on(), data.write(), &combine)?;
    data.expect(
        &values.split_first().map_or(vec![], |(&first, rest)| running(first, rest, T::then)),
    )
}

fn in_order<T: Record>(reach: Reach) {
    check(reach, scan_in_order::<T>);
}

for_types!(in_order: in_order(Reach::Every): padded = Affine, odd = Odd);
for_types!(in_order_too: in_order(Reach::Tiny): largest = Largest);

#[test]
fn tiles_of_several_regions_are_combined_in_order() -> Result<()> {
    scan_in_order::<Affine>(&mut Case::fixed(tuned(&TINY, 1), 64 * 2100))?;
    scan_in_order::<Affine>(&mut Case::fixed(tuned(&TINY_AND_WIDE, 2), 64 * 1024 + 1))
}

#[test]
fn three_times_2_to_the_40_is_not_cut_to_32_bits() -> Result<()> {
    let stream = stream();
    let mut values = stream.upload(&[1i64 << 40; 3])?;
    exclusive_scan(&stream, &mut values, 0, Sum)?;
    assert_eq!(stream.download(&values)?, [0, 1 << 40, 1 << 41]);
    Ok(())
}

#[test]
fn a_float_scan_is_accurate_and_gives_the_same_bits_under_any_schedule() -> Result<()> {
    let mut noise = Noise(2);
    let values: Vec<f32> = (0..250_000).map(|_| (noise.bits() >> 40) as f32 * 1e-7).collect();
    let scan = |seed| -> Result<Vec<f32>> {
        let stream = tuned(&TINY_AND_WIDE, seed);
        let mut data = stream.upload(&values)?;
        inclusive_scan(&stream, &mut data, Sum)?;
        stream.download(&data)
    };
    let first = scan(0)?;
    for (&found, exact) in first.iter().zip(&running(0., &values, |sum, x| sum + f64::from(x))[1..])
    {
        assert!((f64::from(found) / exact - 1.).abs() < 1e-6, "{found} against {exact}");
    }
    (1..3).try_for_each(|seed| scan(seed).map(|again| same(&again, &first)))
}

#[test]
fn a_negative_zero_survives_and_a_nan_spoils_what_follows() -> Result<()> {
    let stream = tuned(&TINY_AND_WIDE, 0);
    let mut data = stream.upload(&[-0., -0., f32::NAN, 1.])?;
    inclusive_scan(&stream, &mut data, Sum)?;
    let sums = stream.download(&data)?;
    same(&sums[..2], &[-0., -0.]);
    assert!(sums[2].is_nan() && sums[3].is_nan());
    Ok(())
}

#[test]
fn lengths_must_match() -> Result<()> {
    let stream = stream();
    let (input, mut output) = (stream.zeros::<u32>(5)?, stream.zeros::<u32>(4)?);
    let outcome = inclusive_scan(&stream, (&input, &mut output), Sum);
    refused(outcome, InvalidUse, &["`inclusive_scan` was given 5 elements, but 4 places", "`..4`"]);
    Ok(())
}
