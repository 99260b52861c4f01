use std::cmp::Ordering;
use std::fmt::Debug;

use warpglass::algo::{Ascending, Descending, Direction, Function, InOut, merge_sort};
use warpglass::algo::{merge_sort_pairs, scratch, sort, sort_pairs};
use warpglass::{DeviceType, ErrorKind, Result, bf16, f16};

use crate::cases::{Case, Guarded, Reach, check, same, stream};
use crate::support::refused;
use crate::values::{Affine, Arithmetic, Largest, Odd, Record, Texture};

/// Keys or values, to sort in place or from an input.
struct Column<T> {
    values: Vec<T>,
    input: Option<Guarded<T>>,
    output: Guarded<T>,
}

impl<T: DeviceType + Debug> Column<T> {
    fn new(case: &mut Case, values: Vec<T>) -> Result<Self> {
        let uploaded = case.upload(&values)?;
        Ok(match case.noise.below(2) {
            0 => Self { values, input: None, output: uploaded },
            _ => Self { values, input: Some(uploaded), output: case.output(case.len)?.0 },
        })
    }

    fn data(&mut self) -> InOut<'_, T> {
        match &self.input {
            Some(input) => (input.read(), self.output.write()).into(),
            None => self.output.write().into(),
        }
    }

    fn order(&self, compare: impl Fn(&T, &T) -> Ordering) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.values.len()).collect();
        order.sort_by(|&a, &b| compare(&self.values[a], &self.values[b]));
        order
    }

    fn expect(&self, order: &[usize]) -> Result<()> {
        self.input.iter().try_for_each(|input| input.expect(&self.values))?;
        self.output.expect(&order.iter().map(|&at| self.values[at]).collect::<Vec<_>>())
    }
}

/// Sometimes in order already, one way or the other.
fn keys<K: Arithmetic>(case: &mut Case) -> Result<(Column<K>, Direction, Vec<usize>)> {
    let mut values = case.values::<K>();
    if case.noise.below(5) == 0 {
        values.sort_by(K::order);
    }
    let (keys, direction) =
        (Column::new(case, values)?, [Ascending, Descending][case.noise.below(2)]);
    let order = keys.order(|a, b| if direction == Ascending { a.order(b) } else { b.order(a) });
    Ok((keys, direction, order))
}

fn values<V: DeviceType + Debug>(case: &mut Case) -> Result<Column<V>> {
    let values = case.noise.values(case.len, Texture::Random);
    Column::new(case, values)
}

fn radix<K: Arithmetic>(reach: Reach) {
    check(reach, |case| {
        let (mut keys, direction, order) = keys::<K>(case)?;
        let mut scratch = case.scratch(scratch::sort::<K>(&case.stream, case.len))?;
        sort(scratch.on(), keys.data(), direction)?;
        keys.expect(&order)
    });
}

for_types!(radix: radix(Reach::Tiny): i8, i16, i32, i64, i128, u8, u16, u128, f16, bf16, f32, f64);
for_types!(tuned_radix: radix(Reach::Every): u32, u64);

trait Pair {
    type Key: Arithmetic;
    type Value: DeviceType + Debug;
}

impl<K: Arithmetic, V: DeviceType + Debug> Pair for (K, V) {
    type Key = K;
    type Value = V;
}

fn radix_pairs<P: Pair>(reach: Reach) {
    check(reach, |case| {
        let ((mut keys, direction, order), mut values) =
            (keys::<P::Key>(case)?, values::<P::Value>(case)?);
        let mut scratch =
            case.scratch(scratch::sort_pairs::<P::Key, P::Value>(&case.stream, case.len))?;
        sort_pairs(scratch.on(), keys.data(), values.data(), direction)?;
        keys.expect(&order).and(values.expect(&order))
    });
}

for_types!(radix_pairs: radix_pairs(Reach::Tiny):
    bytes = (i8, Odd), padded = (f32, Affine), largest = (u16, Largest));
for_types!(tuned_radix_pairs: radix_pairs(Reach::Every): words = (u32, u32));

fn merge<K: Record>(reach: Reach) {
    check(reach, |case| {
        let values = case.values::<K>();
        let mut keys = Column::new(case, values)?;
        let mut scratch = case.scratch(scratch::merge_sort::<K>(&case.stream, case.len))?;
        merge_sort(scratch.on(), keys.data(), &K::before())?;
        keys.expect(&keys.order(|a, b| a.key().cmp(&b.key())))
    });
}

for_types!(merge: merge(Reach::Tiny): padded = Affine, odd = Odd, largest = Largest);
for_types!(tuned_merge: merge(Reach::Every): u32);

fn merge_pairs<P: Pair>(reach: Reach) {
    check(reach, |case| {
        let ((mut keys, direction, order), mut values) =
            (keys::<P::Key>(case)?, values::<P::Value>(case)?);
        let mut scratch =
            case.scratch(scratch::merge_sort_pairs::<P::Key, P::Value>(&case.stream, case.len))?;
        merge_sort_pairs(scratch.on(), keys.data(), values.data(), direction)?;
        keys.expect(&order).and(values.expect(&order))
    });
}

for_types!(merge_pairs: merge_pairs(Reach::Tiny): halves = (f16, u32), bytes = (i8, Odd));

#[test]
fn an_order_that_contradicts_itself_stays_within_its_buffers() {
    let body = "return (a * 2654435761u + b * 40503u) >> 13 & 1;";
    let fickle = unsafe { Function::<fn(u32, u32) -> bool>::from_cpp(body) };
    check(Reach::Tiny, |case| {
        let mut keys = values::<u32>(case)?;
        merge_sort(&case.stream, keys.data(), &fickle)?;
        keys.values.sort();
        assert!(keys.output.download()?.iter().all(|key| keys.values.binary_search(key).is_ok()));
        Ok(())
    });
}

#[test]
fn nans_of_both_signs_come_after_infinity_and_zeros_keep_their_order() -> Result<()> {
    let (stream, nan, infinity) = (stream(), f32::NAN, f32::INFINITY);
    let input = stream.upload(&[nan, 0., infinity, -0., -nan, -infinity, 0., 1.])?;
    let mut output = stream.alloc(8)?;
    for (direction, expected) in [
        (Ascending, [-infinity, 0., -0., 0., 1., infinity, nan, -nan]),
        (Descending, [nan, -nan, infinity, 1., 0., -0., 0., -infinity]),
    ] {
        sort(&stream, (&input, &mut output), direction)?;
        same(&stream.download(&output)?, &expected);
        merge_sort(&stream, (&input, &mut output), direction)?;
        same(&stream.download(&output)?, &expected);
    }
    Ok(())
}

#[test]
fn there_must_be_a_value_for_each_key() -> Result<()> {
    let stream = stream();
    let outcome =
        sort_pairs(&stream, &mut stream.zeros::<u32>(3)?, &mut stream.zeros::<u8>(2)?, Ascending);
    refused(outcome, ErrorKind::InvalidUse, &["`sort_pairs` was given 3 keys, but 2 values"]);
    Ok(())
}
