use warpglass::ErrorKind::{BadData, InvalidUse};
use warpglass::algo::{Bins, histogram, scratch};
use warpglass::{Result, bf16, f16};

use crate::cases::{Case, Reach, check, stream};
use crate::support::refused;
use crate::values::{Arithmetic, Texture};

/// Few enough for many copies in shared memory, for one, or too many.
fn bin_count(case: &mut Case) -> usize {
    let most = [10, 300, 1000, 70_000][case.noise.below(4)];
    1 + case.noise.below(most)
}

fn counts<T: Arithmetic>(
    case: &mut Case,
    samples: &[T],
    (bins, count): (Bins<'_, T>, usize),
    bin_of: impl Fn(T) -> Option<usize>,
) -> Result<()> {
    let mut expected = vec![0u32; count];
    samples.iter().filter_map(|&x| bin_of(x)).for_each(|bin| expected[bin] += 1);
    let (input, (mut output, _)) = (case.upload(samples)?, case.output(count)?);
    histogram(
        case.scratch(scratch::histogram(&case.stream))?.on(),
        input.read(),
        bins,
        output.write(),
    )?;
    output.expect(&expected)
}

fn integers<T: Arithmetic + Into<i128> + TryFrom<i128>>(reach: Reach) {
    check(reach, |case| {
        let (mut samples, bins) = (case.values::<T>(), bin_count(case));
        let texture = [Texture::Random, Texture::Special, Texture::Sparse][case.noise.below(3)];
        let mut ends = case.noise.values::<T>(2, texture);
        ends.sort_by(T::order);
        let (low, width) = (ends[0].into(), ends[1].into() - ends[0].into() + 1);
        // Only what lies next to an edge can show an error of rounding.
        let edges =
            (0..=bins as i128).step_by(bins / 100 + 1).map(|bin| low + bin * width / bins as i128);
        samples
            .extend(edges.flat_map(|edge| edge - 1..=edge + 1).filter_map(|x| T::try_from(x).ok()));
        let range = ends[0]..=ends[1];
        let bin_of =
            |x: T| range.contains(&x).then(|| ((x.into() - low) * bins as i128 / width) as usize);
        counts(case, &samples, (range.clone().into(), bins), bin_of)
    });
}

for_types!(integers: integers(Reach::Tiny): i8, i16, i32, i64, u16, u64);
for_types!(tuned_integers: integers(Reach::Every): u8, u32);

fn edges<T: Arithmetic>(reach: Reach) {
    check(reach, |case| {
        let (samples, bins) = (case.values::<T>(), bin_count(case).min(3000));
        let mut edges =
            [case.noise.values(bins, Texture::Random), vec![T::default(), T::GREATEST]].concat();
        edges.extend(samples.iter().take(bins / 2));
        edges.retain(|edge| !edge.is_nan());
        edges.sort_by(T::order);
        let bins = edges.len() - 1;
        let bin_of = |x: T| {
            edges.partition_point(|edge| *edge <= x).checked_sub(1).filter(|&bin| bin < bins)
        };
        let uploaded = case.upload(&edges)?;
        counts(case, &samples, (uploaded.read().into(), bins), bin_of)
    });
}

for_types!(edges: edges(Reach::Tiny): i8, u128, f16, f32);

#[test]
fn a_float_on_an_edge_goes_to_the_bin_that_starts_there() {
    check(Reach::Tiny, |case| {
        let (bins, width) = (1 + case.noise.below(100), 1 + case.noise.below(60));
        let (low, high) = (-7., (bins * width) as f32 - 7.);
        let mut samples: Vec<f32> =
            (0..case.len).map(|i| (i % (bins * width + 20)) as f32 - 9.).collect();
        samples.extend([f32::NAN, f32::INFINITY, high.next_down(), low - 1e-6]);
        let bin_of =
            |x: f32| (low..high).contains(&x).then(|| (f64::from(x) + 7.) as usize / width);
        counts(case, &samples, ((low..high).into(), bins), bin_of)
    });
}

#[test]
fn the_end_of_a_range_counts_only_if_it_is_included() -> Result<()> {
    let stream = stream();
    let mut counts = stream.alloc::<u64>(2)?;
    let samples = stream.upload(&[0u8, 1, 2].map(bf16::from))?;
    histogram(&stream, &samples, bf16::ZERO..=bf16::from(2u8), &mut counts)?;
    assert_eq!(stream.download(&counts)?, [1, 2]);
    histogram(&stream, &samples, bf16::ZERO..bf16::from(2u8), &mut counts)?;
    assert_eq!(stream.download(&counts)?, [1, 1]);
    let far = 1i128 << 100;
    histogram(
        &stream,
        &stream.upload(&[0, far, far + 4, far + 5, far + 10])?,
        far..far + 10,
        &mut counts,
    )?;
    assert_eq!(stream.download(&counts)?, [2, 1]);
    Ok(())
}

#[test]
fn mistakes_are_named() -> Result<()> {
    let stream = stream();
    let (floats, mut counts) = (stream.zeros::<f32>(9)?, stream.zeros::<u32>(2)?);
    for bad in [1.0..1.0, 2.0..1.0, 0.0..f32::INFINITY, f32::NAN..1.0] {
        refused(
            histogram(&stream, &floats, bad, &mut counts),
            InvalidUse,
            &["into equal bins", "must rise"],
        );
    }
    let integers = stream.zeros::<u128>(1)?;
    refused(histogram(&stream, &integers, 3..3, &mut counts), InvalidUse, &["3..3", "empty"]);
    refused(
        histogram(&stream, &integers, 0..=u128::MAX, &mut counts),
        InvalidUse,
        &["2^64", "edges"],
    );
    refused(
        histogram(&stream, &floats, 0.0..1.0, counts.slice_mut(..0)?),
        InvalidUse,
        &["0 counts"],
    );
    refused(
        histogram(&stream, &floats, &floats, &mut counts),
        InvalidUse,
        &["9 edges for 2 counts"],
    );
    histogram(&stream, &floats, &stream.upload(&[0., 2., 1.])?, &mut counts)?;
    refused(stream.synchronize(), BadData, &["`edges[1]` is not at most `edges[2]`"]);
    Ok(())
}
