//! `#[device]` functions as operators, predicates and orders.

use warpglass::algo::{self, Fold, Function, Sum, Transform};
use warpglass::kernel::*;
use warpglass::table::{Table, TableOptions};
use warpglass::{DeviceType, ErrorKind, Stream, f16};

use crate::panics::with_own_device;
use crate::stream;
use crate::support::refused;

/// `x -> scale * x + shift`. A true one has an odd scale, so a function can tell if it is given garbage.
#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
#[repr(C)]
struct Affine {
    scale: u32,
    shift: [u16; 2],
}

#[device]
impl Affine {
    fn key(&self) -> u16 {
        assert!(self.scale % 2 == 1, "{self:?} is no element");
        self.shift[1]
    }
}

#[device]
fn compose(first: Affine, then: Affine) -> Affine {
    let shift = first.shift[0].wrapping_mul(then.scale as u16).wrapping_add(then.shift[0]);
    Affine { scale: first.scale.wrapping_mul(then.scale), shift: [shift, first.key() ^ then.key()] }
}

#[device]
fn key(map: Affine) -> u16 {
    map.key()
}

#[device]
fn before(a: &Affine, b: &Affine) -> bool {
    a.key() < b.key()
}

#[device]
fn same(a: &Affine, b: &Affine) -> bool {
    a.key() == b.key()
}

#[device]
fn is_above(a: &Affine, least: u16) -> bool {
    a.key() > least
}

fn maps(len: usize) -> Vec<Affine> {
    (0..len as u32)
        .map(|i| Affine { scale: 2 * i + 1, shift: [i as u16, (i * 7 / 3 % 50) as u16] })
        .collect()
}

/// Hardware also gets enough for every level of a look-back.
fn inputs(stream: &Stream) -> Vec<Vec<Affine>> {
    let is_real = crate::support::is_hardware(stream.device());
    [1, 33, 1000, 9001].into_iter().chain(is_real.then_some(5_000_011)).map(maps).collect()
}

#[test]
fn an_operator_sees_only_elements_and_its_own_results() {
    let (stream, operator) = (stream(), Function::of::<compose>());
    for all in inputs(&stream) {
        let (start, input) = (all[0], stream.upload(&all).unwrap());
        let fold = |part: &[Affine]| part.iter().copied().fold(start, compose);
        assert_eq!(algo::reduce(&stream, &input, Fold(start, &operator)).unwrap(), fold(&all));

        let keys = algo::reduce(&stream, &input, Transform(&Function::of::<key>(), Sum)).unwrap();
        assert_eq!(keys, all.iter().map(|it| u64::from(it.key())).sum::<u64>());

        let mut output = stream.alloc(all.len()).unwrap();
        algo::inclusive_scan(&stream, (&input, &mut output), &operator).unwrap();
        let mut expected = all.clone();
        (1..all.len()).for_each(|at| expected[at] = compose(expected[at - 1], all[at]));
        assert_eq!(stream.download(&output).unwrap(), expected);

        let offsets = [0, 0, all.len() / 3, all.len()];
        let mut results = stream.alloc(3).unwrap();
        let on_device = stream.upload(&offsets).unwrap();
        algo::segmented_reduce(&stream, &input, &on_device, Fold(start, &operator), &mut results)
            .unwrap();
        let expected: Vec<_> =
            offsets.windows(2).map(|ends| fold(&all[ends[0]..ends[1]])).collect();
        assert_eq!(stream.download(&results).unwrap(), expected);

        let keys: Vec<_> = (0..all.len() as u32).map(|i| i / 7).collect();
        let (keys, mut runs, mut count) =
            (stream.upload(&keys).unwrap(), stream.alloc(all.len()).unwrap(), 0);
        algo::reduce_by_key(
            &stream,
            &keys,
            &input,
            Fold(start, &operator),
            &mut runs,
            &mut output,
            &mut count,
        )
        .unwrap();
        let expected: Vec<_> = all.chunks(7).map(fold).collect();
        assert_eq!(stream.download(output.slice(..count).unwrap()).unwrap(), expected);
    }
}

#[test]
fn predicates_and_orders_see_only_elements() {
    let (stream, order) = (stream(), Function::of::<before>());
    for mut all in inputs(&stream) {
        let (mut input, mut output) =
            (stream.upload(&all).unwrap(), stream.alloc(all.len()).unwrap());
        let mut count = 0;
        algo::select(
            &stream,
            &input,
            &Function::of::<is_above>().bind(20),
            &mut output,
            &mut count,
        )
        .unwrap();
        let expected: Vec<_> = all.iter().copied().filter(|it| is_above(it, 20)).collect();
        assert_eq!(stream.download(output.slice(..count).unwrap()).unwrap(), expected);

        algo::merge_sort(&stream, &mut input, &order).unwrap();
        all.sort_by_key(Affine::key);
        assert_eq!(stream.download(&input).unwrap(), all);

        let mut places = stream.alloc::<usize>(all.len()).unwrap();
        algo::lower_bound(&stream, &input, &input, &order, &mut places).unwrap();
        let expected: Vec<_> =
            all.iter().map(|it| all.partition_point(|other| before(other, it))).collect();
        assert_eq!(stream.download(&places).unwrap(), expected);

        algo::unique_by(&stream, &input, &Function::of::<same>(), &mut output, &mut count).unwrap();
        all.dedup_by_key(|it| it.key());
        assert_eq!(stream.download(output.slice(..count).unwrap()).unwrap(), all);
    }
}

#[test]
fn generic_bound_and_cpp_functions_mix() {
    #[device]
    fn line<T: Float>(x: f16, slope: T, offset: T) -> T {
        x.cast::<T>() * slope + offset
    }

    let stream = stream();
    let x = stream.upload(&[1.0, 2.0, 4.0].map(f16::from_f32)).unwrap();
    for slope in [1.0, 10.0] {
        let line = Function::of::<line<f64>>().bind(0.5).bind(slope);
        assert_eq!(algo::reduce(&stream, &x, Transform(&line, Sum)).unwrap(), 7.0 * slope + 1.5);
        let greatest = Fold(0.0, &Function::of::<max<f64>>());
        assert_eq!(
            algo::reduce(&stream, &x, Transform(&line, greatest)).unwrap(),
            4.0 * slope + 0.5
        );
    }
    // SAFETY: it only multiplies.
    let product = unsafe { Function::<fn(f32, f32) -> f32>::from_cpp("return a * b;") };
    let line = Function::of::<line<f32>>().bind(0.0).bind(2.0);
    assert_eq!(algo::reduce(&stream, &x, Transform(&line, Fold(1.0, &product))).unwrap(), 64.0);
}

#[test]
fn a_table_takes_one_as_a_condition() {
    #[device]
    fn is_multiple(key: u64, _score: u64, of: u64) -> bool {
        assert!(key >= 100, "{key} was never inserted");
        key.is_multiple_of(of)
    }

    let stream = stream();
    let table = Table::<u64, f32>::new(&stream, TableOptions::new(1, 1024)).unwrap();
    let keys = stream.upload(&(100..400).collect::<Vec<_>>()).unwrap();
    table.insert_or_assign(&stream, &keys, &stream.zeros(300).unwrap()).unwrap();
    table.erase_if(&stream, &Function::of::<is_multiple>().bind(3)).unwrap();
    assert_eq!(table.len(&stream).unwrap(), 200);
}

#[test]
fn a_panic_in_one_has_its_line() {
    #[device]
    fn share(x: u32) -> u32 {
        100 / x
    }

    with_own_device(|stream| {
        let x = stream.upload(&[5, 0, 2]).unwrap();
        let result = algo::reduce(&stream, &x, Transform(&Function::of::<share>(), Sum));
        refused(
            result,
            ErrorKind::Fault,
            &["attempt to divide by zero", "kernels/algorithms.rs", "100 / x"],
        );
    });
}

#[test]
fn one_cannot_meddle_with_the_threads() {
    #[device]
    fn waits(x: u32) -> u32 {
        sync_threads();
        x
    }

    let stream = stream();
    let x = stream.upload(&[1]).unwrap();
    let result = algo::reduce(&stream, &x, Transform(&Function::of::<waits>(), Sum));
    refused(result, ErrorKind::Unsupported, &["cannot use `sync_threads`", "in `waits`"]);
}
