use std::fmt::Debug;

use warpglass::ErrorKind::BadData;
use warpglass::algo::{ArgMax, Fold, Operator, Sum, reduce_by_key, run_length_encode, scratch};
use warpglass::{DeviceType, Result, f16};

use crate::cases::{Case, Reach, TINY_AND_WIDE, check, tuned};
use crate::reduce::first_best;
use crate::support::refused;
use crate::values::{Affine, Arithmetic, Largest, Odd, Record, Texture, tame};

/// `expected` is given a run's values and where they start.
fn reduces<K: DeviceType + PartialEq + Debug, V: DeviceType, Op: Operator<V, Output: Debug>>(
    case: &mut Case,
    values: &[V],
    operator: Op,
    expected: impl Fn(&[V], usize) -> Op::Output,
) -> Result<()> {
    let (keys, mut start) = (case.values::<K>(), 0);
    let each = |run: &[K]| {
        start += run.len();
        (run[0], expected(&values[start - run.len()..start], start - run.len()))
    };
    let (firsts, results): (Vec<_>, Vec<_>) = keys.chunk_by(K::eq).map(each).unzip();
    let (keys, values, mut count) = (case.upload(&keys)?, case.upload(values)?, usize::MAX);
    let (mut run_keys, _) = case.output(firsts.len())?;
    let (mut output, at_first) = case.output(firsts.len() + 3)?;
    let mut scratch =
        case.scratch(scratch::reduce_by_key::<K, V, Op::Output>(&case.stream, case.len))?;
    reduce_by_key(
        scratch.on(),
        keys.read(),
        values.read(),
        operator,
        run_keys.write(),
        output.write(),
        &mut count,
    )?;
    assert_eq!(count, firsts.len());
    run_keys.expect(&firsts)?;
    output.expect_start(&results, &at_first)
}

fn sums<V: Arithmetic>(reach: Reach) {
    check(reach, |case| {
        let values = tame::<V>(case.noise.values(case.len, Texture::Random));
        reduces::<u32, _, _>(case, &values, Sum, |run, _| V::total(run))
    });
}

for_types!(sums: sums(Reach::Tiny): i8, i128, f16, f64);
for_types!(tuned_sums: sums(Reach::Every): u32, f32);

fn in_order<V: Record>(reach: Reach) {
    check(reach, |case| {
        let [start, values @ ..] = &case.noise.values::<V>(case.len + 1, Texture::Random)[..]
        else {
            panic!()
        };
        let fold = |run: &[V], _| run.iter().copied().fold(*start, V::then);
        reduces::<f32, _, _>(case, values, Fold(*start, &V::combine()), fold)
    });
}

for_types!(in_order: in_order(Reach::Tiny): padded = Affine, odd = Odd, largest = Largest);

#[test]
fn an_arg_max_gives_positions_in_the_whole_input() {
    check(Reach::Tiny, |case| {
        let values = case.noise.values::<u8>(case.len, Texture::Random);
        reduces::<Affine, _, _>(case, &values, ArgMax, |run, start| first_best(run, start, true))
    });
}

fn encodes<T: DeviceType + PartialEq + Debug>(reach: Reach) {
    check(reach, |case| {
        let values = case.values::<T>();
        let (firsts, lengths): (Vec<_>, Vec<_>) =
            values.chunk_by(T::eq).map(|run| (run[0], run.len() as u32)).unzip();
        let (input, (mut count, _)) = (case.upload(&values)?, case.output(1)?);
        let ((mut keys, _), (mut output, _)) =
            (case.output(firsts.len())?, case.output(firsts.len())?);
        let mut scratch =
            case.scratch(scratch::run_length_encode::<T, u32>(&case.stream, case.len))?;
        run_length_encode(scratch.on(), input.read(), keys.write(), output.write(), count.write())?;
        count.expect(&[firsts.len()])?;
        keys.expect(&firsts)?;
        output.expect(&lengths)
    });
}

for_types!(encodes: encodes(Reach::Every): u8, u32);
for_types!(encodes_too: encodes(Reach::Tiny): f64, odd = Odd);

#[test]
fn runs_that_do_not_fit_are_an_error_and_overrun_nothing() -> Result<()> {
    let case = &mut Case::fixed(tuned(&TINY_AND_WIDE, 1), 0);
    let input = case.upload(&(0..2000).map(|i| i / 2).collect::<Vec<u32>>())?;
    let ((mut keys, _), (mut lengths, _)) = (case.output(600)?, case.output::<u32>(600)?);
    let outcome =
        run_length_encode(&case.stream, input.read(), keys.write(), lengths.write(), &mut 0);
    refused(outcome, BadData, &["1000 results for an output with room for 600"]);
    keys.expect(&(0..600).collect::<Vec<_>>())?;
    lengths.expect(&[2; 600])
}
