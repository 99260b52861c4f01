//! `reduce`, against the standard library.

use std::fmt::Debug;
use std::sync::LazyLock;

use proptest::prelude::*;
use warpglass::ErrorKind::InvalidUse;
use warpglass::algo::{Max, Min, Number, Sum, reduce, reduce_into};
use warpglass::{Device, Result, Stream, bf16, f16};

use crate::support::{in_child, open, refused, seeded};

/// Shared, so that each kernel is loaded once.
static DEVICE: LazyLock<Device> = LazyLock::new(|| open().0);

fn noise(seed: u64) -> impl Iterator<Item = u64> {
    (0u64..).map(move |index| {
        let mixed = seed.wrapping_add(index).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9).rotate_left(31)
    })
}

/// Reduces `values[start..]` three ways. What lies before and after must not count.
fn check<T>(values: &[T], start: usize, add: impl Fn(T::Sum, T) -> T::Sum)
where
    T: Number<Sum: Default + PartialEq + Debug> + PartialOrd + Debug,
{
    let stream = DEVICE.new_stream().unwrap();
    let buffer = stream.upload(values).unwrap();
    let range = start..values.len() - 1;
    let (slice, values) = (buffer.slice(range.clone()).unwrap(), values[range].iter().copied());
    let order = |a: &T, b: &T| a.partial_cmp(b).unwrap();
    assert_eq!(reduce(&stream, slice, Sum).unwrap(), values.clone().fold(Default::default(), add));
    assert_eq!(reduce(&stream, slice, Min).unwrap(), values.clone().min_by(order).unwrap());
    assert_eq!(reduce(&stream, slice, Max).unwrap(), values.max_by(order).unwrap());
}

macro_rules! agree {
    ($($name:ident: $ty:ty = $from_bits:expr, $add:expr;)*) => {
        proptest! {
            #![proptest_config(seeded(12))]
            $(
                #[test]
                fn $name(seed: u64, start in 0..17usize, bytes in prop_oneof![0..80usize, 0..150_000usize]) {
                    let len = start + 2 + bytes / size_of::<$ty>();
                    let values: Vec<$ty> = noise(seed).take(len).map($from_bits).collect();
                    check(&values, start, $add);
                }
            )*
        }
    };
}

/// A small integer, so that floats add exactly in any order.
fn small(bits: u64) -> f32 {
    f32::from(bits as i8)
}

fn doubled(bits: u64) -> u128 {
    u128::from(bits) << 64 | u128::from(!bits)
}

agree! {
    i8_agrees: i8 = |bits| bits as _, |sum, value| sum + i64::from(value);
    i16_agrees: i16 = |bits| bits as _, |sum, value| sum + i64::from(value);
    i32_agrees: i32 = |bits| bits as _, |sum, value| sum + i64::from(value);
    i64_agrees: i64 = |bits| bits as _, i64::wrapping_add;
    i128_agrees: i128 = |bits| doubled(bits) as _, i128::wrapping_add;
    isize_agrees: isize = |bits| bits as _, isize::wrapping_add;
    u8_agrees: u8 = |bits| bits as _, |sum, value| sum + u64::from(value);
    u16_agrees: u16 = |bits| bits as _, |sum, value| sum + u64::from(value);
    u32_agrees: u32 = |bits| bits as _, |sum, value| sum + u64::from(value);
    u64_agrees: u64 = |bits| bits, u64::wrapping_add;
    u128_agrees: u128 = doubled, u128::wrapping_add;
    usize_agrees: usize = |bits| bits as _, usize::wrapping_add;
    f16_agrees: f16 = |bits| f16::from_f32(small(bits)), |sum, value| sum + value.to_f32();
    bf16_agrees: bf16 = |bits| bf16::from_f32(small(bits)), |sum, value| sum + value.to_f32();
    f32_agrees: f32 = small, |sum, value| sum + value;
    f64_agrees: f64 = |bits| f64::from(bits as i32), |sum, value| sum + value;
}

#[test]
fn the_extremes_of_a_type_are_ordinary_values() {
    check(&[i8::MIN; 100], 0, |sum, value| sum + i64::from(value));
    check(&[i32::MAX; 100], 0, |sum, value| sum + i64::from(value));
    check(&[u32::MAX; 100], 0, |sum, value| sum + u64::from(value));
    check(&[i64::MIN; 100], 0, i64::wrapping_add);
    check(&[f32::INFINITY; 100], 0, |sum, value| sum + value);
    check(&[f64::NEG_INFINITY; 100], 0, |sum, value| sum + value);
}

#[test]
fn nans_spoil_a_sum_and_are_passed_over_by_min_and_max() -> Result<()> {
    let stream = DEVICE.new_stream()?;
    let values = stream.upload(&[f32::NAN, -f32::NAN, 2., -1., f32::NAN])?;
    assert!(reduce(&stream, &values, Sum)?.is_nan());
    assert_eq!((reduce(&stream, &values, Min)?, reduce(&stream, &values, Max)?), (-1., 2.));
    assert!(reduce(&stream, values.slice(..2)?, Min)?.is_nan());
    assert!(reduce(&stream, &stream.upload(&[bf16::NAN])?, Max)?.is_nan());
    Ok(())
}

#[test]
fn a_float_sum_is_accurate_and_gives_the_same_bits_every_time() -> Result<()> {
    let stream = DEVICE.new_stream()?;
    let values: Vec<f32> = noise(1).take(1 << 20).map(|bits| (bits >> 40) as f32 * 1e-7).collect();
    let (buffer, mut out) = (stream.upload(&values)?, stream.zeros::<f32>(1)?);
    let sum = reduce(&stream, &buffer, Sum)?;
    let exact: f64 = values.iter().map(|&value| f64::from(value)).sum();
    assert!((f64::from(sum) / exact - 1.).abs() < 1e-6, "{sum} against {exact}");
    for _ in 0..5 {
        assert_eq!(reduce(&stream, &buffer, Sum)?.to_bits(), sum.to_bits());
        reduce_into(&DEVICE.new_stream()?, &buffer, Sum, &mut out)?;
        assert_eq!(stream.download(&out)?[0].to_bits(), sum.to_bits());
    }
    Ok(())
}

#[test]
fn more_tiles_than_blocks_are_all_counted() -> Result<()> {
    let stream = DEVICE.new_stream()?;
    let mut ones = stream.alloc::<u64>((20 << 20) + 12_345)?;
    stream.fill(&mut ones, 1)?;
    assert_eq!(reduce(&stream, &ones, Sum)?, ones.len() as u64);
    Ok(())
}

#[test]
fn empty_input_succeeds_and_launches_nothing() {
    // With no compiler there can be no kernel to launch.
    let no_compiler = [("WARPGLASS_NVRTC", "/absent/libnvrtc.so".as_ref())];
    in_child("reduce::empty_input_succeeds_and_launches_nothing", &no_compiler, || {
        let (_, stream) = open();
        let (floats, mut out) = (stream.zeros::<f32>(0).unwrap(), stream.upload(&[7i16]).unwrap());
        assert_eq!(reduce(&stream, &floats, Sum).unwrap(), 0.);
        assert_eq!(reduce(&stream, &floats, Min).unwrap(), f32::INFINITY);
        reduce_into(&stream, &stream.zeros::<i16>(0).unwrap(), Max, &mut out).unwrap();
        assert_eq!(stream.download(&out).unwrap(), [i16::MIN]);
    });
}

#[test]
fn a_reduction_can_be_captured() -> Result<()> {
    let stream = DEVICE.new_stream()?;
    let (mut input, mut out) = (stream.zeros::<i32>(50_000)?, stream.zeros::<i64>(3)?);
    let graph = DEVICE.capture(|stream| {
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
    let shared = DEVICE.new_stream().unwrap();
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
            scope.spawn(move || work(&DEVICE.new_stream().unwrap(), 10 * value));
        }
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU with 6 GiB free"]
fn more_than_2_to_the_32_elements_are_all_processed() -> Result<()> {
    let stream = Device::cuda(0)?.new_stream()?;
    let len = (5 << 30) + 77;
    let mut bytes = stream.alloc::<u8>(len)?;
    stream.fill(&mut bytes, 2)?;
    stream.write(&[9], bytes.slice_mut(len - 1..)?)?;
    stream.write(&[1], bytes.slice_mut(1 << 32..=1 << 32)?)?;
    assert_eq!(reduce(&stream, bytes.slice(3..)?, Sum)?, 2 * (len as u64 - 3) + 7 - 1);
    assert_eq!((reduce(&stream, &bytes, Min)?, reduce(&stream, &bytes, Max)?), (1, 9));
    Ok(())
}
