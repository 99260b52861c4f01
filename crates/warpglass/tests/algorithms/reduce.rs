//! `reduce`, against the standard library.

use warpglass::ErrorKind::InvalidUse;
use warpglass::algo::{ArgMax, ArgMin, Fold, Indexed, Max, Min, Sum, reduce, reduce_into, scratch};
use warpglass::{Result, Stream, bf16, f16};

use crate::cases::{Reach, check, same, stream};
use crate::support::refused;
use crate::values::{Affine, Arithmetic, Largest, Noise, Odd, Record, tame};

fn numbers<T: Arithmetic>(reach: Reach) {
    check(reach, |case| {
        let values = tame::<T>(case.values());
        let input = case.upload(&values)?;
        let mut scratch = case.scratch(scratch::reduce::<T::Sum>(&case.stream))?;
        assert_eq!(reduce(scratch.on(), input.read(), Sum)?, T::total(&values));
        let (least, greatest) =
            (values.iter().copied().min_by(T::order), values.iter().copied().max_by(T::order));
        assert_eq!(reduce(scratch.on(), input.read(), Min)?, least.unwrap_or(T::GREATEST));
        assert_eq!(reduce(scratch.on(), input.read(), Max)?, greatest.unwrap_or(T::LEAST));
        Ok(())
    });
}

for_types!(numbers: numbers(Reach::Tiny): i8, i16, i32, i64, i128, u16, u32, u64, u128, f16, bf16, f64);
for_types!(tuned_numbers: numbers(Reach::Every): u8, f32);

/// The first of `values` that no other beats, where any number beats a NaN.
pub fn first_best<T: Arithmetic>(values: &[T], start: usize, greatest: bool) -> Indexed<T> {
    let beats = |a: T, b: T| !a.is_nan() && (b.is_nan() || if greatest { a > b } else { a < b });
    let all = values.iter().zip(start..).map(|(&value, index)| Indexed { index, value });
    let none = Indexed { index: usize::MAX, value: if greatest { T::LEAST } else { T::GREATEST } };
    all.reduce(|best, next| if beats(next.value, best.value) { next } else { best }).unwrap_or(none)
}

fn positions<T: Arithmetic>(reach: Reach) {
    check(reach, |case| {
        let values: Vec<T> = case.values();
        let input = case.upload(&values)?;
        let mut scratch = case.scratch(scratch::reduce::<Indexed<T>>(&case.stream))?;
        let found = [
            reduce(scratch.on(), input.read(), ArgMin)?,
            reduce(scratch.on(), input.read(), ArgMax)?,
        ];
        for (found, expected) in
            found.into_iter().zip([false, true].map(|it| first_best(&values, 0, it)))
        {
            assert_eq!(found.index, expected.index);
            assert!(found.value.order(&expected.value).is_eq());
        }
        Ok(())
    });
}

for_types!(positions: positions(Reach::Tiny): i8, u32, i128, f16, f32, f64);

fn in_order<T: Record>(reach: Reach) {
    check(reach, |case| {
        let (values, (mut output, start)) = (case.values::<T>(), case.output::<T>(1)?);
        let (input, combine) = (case.upload(&values)?, T::combine());
        let mut scratch = case.scratch(scratch::reduce::<T>(&case.stream))?;
        let expected = [values.into_iter().fold(start[0], T::then)];
        same(&[reduce(scratch.on(), input.read(), Fold(start[0], &combine))?], &expected);
        reduce_into(scratch.on(), input.read(), Fold(start[0], &combine), output.write())?;
        output.expect(&expected)
    });
}

for_types!(in_order: in_order(Reach::Every): u32, padded = Affine);
for_types!(in_order_too: in_order(Reach::Tiny): odd = Odd, largest = Largest);

#[test]
fn the_arg_max_of_negative_infinities_is_the_first() -> Result<()> {
    let stream = stream();
    let values = stream.upload(&[f32::NEG_INFINITY; 10_000])?;
    assert_eq!(reduce(&stream, &values, ArgMax)?, Indexed { index: 0, value: f32::NEG_INFINITY });
    assert_eq!(reduce(&stream, &stream.upload(&[f32::NAN; 3])?, ArgMin)?.index, 0);
    assert_eq!(reduce(&stream, &stream.upload(&[f32::NAN, f32::INFINITY])?, ArgMin)?.index, 1);
    Ok(())
}

#[test]
fn nans_spoil_a_sum_and_are_passed_over_by_min_and_max() -> Result<()> {
    let stream = stream();
    let values = stream.upload(&[f32::NAN, -f32::NAN, 2., -1., f32::NAN])?;
    assert!(reduce(&stream, &values, Sum)?.is_nan());
    assert_eq!((reduce(&stream, &values, Min)?, reduce(&stream, &values, Max)?), (-1., 2.));
    assert!(reduce(&stream, values.slice(..2)?, Min)?.is_nan());
    assert!(reduce(&stream, &stream.upload(&[bf16::NAN])?, Max)?.is_nan());
    Ok(())
}

#[test]
fn a_float_sum_is_accurate_and_gives_the_same_bits_every_time() -> Result<()> {
    let stream = stream();
    let mut noise = Noise(1);
    let values: Vec<f32> = (0..1 << 20).map(|_| (noise.bits() >> 40) as f32 * 1e-7).collect();
    let (buffer, mut out) = (stream.upload(&values)?, stream.zeros::<f32>(1)?);
    let sum = reduce(&stream, &buffer, Sum)?;
    let exact: f64 = values.iter().map(|&value| f64::from(value)).sum();
    assert!((f64::from(sum) / exact - 1.).abs() < 1e-6, "{sum} against {exact}");
    for _ in 0..5 {
        assert_eq!(reduce(&stream, &buffer, Sum)?.to_bits(), sum.to_bits());
        reduce_into(&crate::cases::stream(), &buffer, Sum, &mut out)?;
        assert_eq!(stream.download(&out)?[0].to_bits(), sum.to_bits());
    }
    Ok(())
}

#[test]
fn more_tiles_than_blocks_are_all_counted() -> Result<()> {
    let stream = stream();
    let mut ones = stream.alloc::<u64>((3 << 20) + 12_345)?;
    stream.fill(&mut ones, 1)?;
    assert_eq!(reduce(&stream, &ones, Sum)?, ones.len() as u64);
    Ok(())
}

#[test]
fn a_reduction_can_be_captured() -> Result<()> {
    let stream = stream();
    let (mut input, mut out) = (stream.zeros::<i32>(50_000)?, stream.zeros::<i64>(3)?);
    let graph = stream.device().capture(|stream| {
        refused(reduce(stream, &input, Sum), InvalidUse, &["use `reduce_into`"]);
        refused(reduce_into(stream, &input, Sum, &mut out), InvalidUse, &["output holds 3"]);
        reduce_into(stream, &input, Sum, out.slice_mut(..1)?)?;
        reduce_into(stream, input.slice(10_000..)?, Sum, out.slice_mut(2..)?)
    })?;
    for value in [1, -2] {
        stream.fill(&mut input, value)?;
        stream.replay(&graph)?;
        assert_eq!(stream.download(&out)?, [50_000, 0, 40_000].map(|n| n * i64::from(value)));
    }
    Ok(())
}

#[test]
fn threads_can_reduce_on_one_stream_and_on_their_own() {
    let shared = stream();
    let work = |stream: &Stream, value: u32| {
        let buffer = stream.upload(&vec![value; 20_000]).unwrap();
        (0..10).for_each(|_| {
            assert_eq!(reduce(stream, &buffer, Sum).unwrap(), 20_000 * u64::from(value))
        });
    };
    std::thread::scope(|scope| {
        for value in 1..=3 {
            let shared = &shared;
            scope.spawn(move || work(shared, value));
            scope.spawn(move || work(&stream(), 10 * value));
        }
    });
}
