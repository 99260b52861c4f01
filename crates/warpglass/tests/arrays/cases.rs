//! Streams, and random views that exist on the device and in `ndarray` alike.

use std::sync::LazyLock;

use ndarray::{ArrayD, Axis, Slice};
use proptest::prelude::*;
use proptest::test_runner::Config;
use warpglass::algo::tuning::{ArrayTuning, PORTABLE, Tuning, shape};
use warpglass::array::{Array, Cut, Element};
use warpglass::{Device, Stream};

static DEVICE: LazyLock<Device> = LazyLock::new(|| crate::support::strict(0));

/// Small blocks, so that few elements need many, and the counts that otherwise take 2^31 elements.
static SMALL_AND_WIDE: Tuning = Tuning {
    array: ArrayTuning {
        each: shape(64, 16, 1),
        rows: shape(64, 16, 1),
        columns: shape(64, 16, 1),
        ..PORTABLE.array
    },
    scan: shape(64, 12, 1),
    wide_from: 0,
    ..PORTABLE
};

pub fn stream() -> Stream {
    DEVICE.new_stream().unwrap()
}

/// Each new case costs compilations, so only hardware, which has the cores, gets many.
pub fn cases(on_virtual: u32) -> Config {
    let factor = if crate::support::is_hardware(&DEVICE) { 6 } else { 1 };
    let more = std::env::var("WARPGLASS_TEST_CASES").ok().and_then(|cases| cases.parse().ok());
    Config { max_shrink_iters: 20, ..crate::support::seeded(more.unwrap_or(on_virtual * factor)) }
}

pub fn shapes() -> impl Strategy<Value = Vec<usize>> {
    let len = prop_oneof![1 => Just(0), 3 => Just(1), 12 => 2..8usize, 6 => Just(16), 6 => 17..70usize, 2 => 128..600usize];
    let fits = |shape: &Vec<usize>| shape.iter().map(|&len| len.max(1)).product::<usize>() < 12_000;
    prop::collection::vec(len, 0..5).prop_filter("too large", fits)
}

/// Draws the rest of a case from one seed.
pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % end
    }

    pub fn stream(&mut self) -> Stream {
        let stream = stream();
        if self.below(4) == 0 {
            // SAFETY: its numbers keep to what their fields say.
            unsafe { SMALL_AND_WIDE.apply(&stream) };
        }
        stream
    }

    /// A shape that broadcasts to this one.
    pub fn narrower(&mut self, shape: &[usize]) -> Vec<usize> {
        let skip = self.below(3).saturating_sub(1).min(shape.len());
        shape[skip..].iter().map(|&len| if self.below(4) == 0 { 1 } else { len }).collect()
    }

    /// Of a larger array, with its axes in any order, and steps of either sign. Its elements are made
    /// from integers within 100 of 0.
    pub fn view<T: Element>(
        &mut self,
        stream: &Stream,
        shape: &[usize],
        make: fn(i32) -> T,
    ) -> (Array<T>, ArrayD<T>) {
        let (is_plain, mut order) = (self.below(3) == 0, Vec::from_iter(0..shape.len()));
        let mut cuts = vec![(0, 1isize); shape.len()];
        for axis in (0..shape.len()).filter(|_| !is_plain) {
            order.swap(axis, self.below(axis + 1));
            cuts[axis] = ([0, 0, 1, 4][self.below(4)], [1, 1, 1, 1, -1, 2, -2][self.below(7)]);
        }
        let mut whole = vec![0; shape.len()];
        for (axis, &(start, step)) in cuts.iter().enumerate() {
            whole[order[axis]] = start + shape[axis] * step.unsigned_abs();
        }
        let host = ArrayD::from_shape_simple_fn(whole, || make(self.below(201) as i32 - 100));
        let array = Array::from_ndarray(stream, &host).unwrap().permute(&order).unwrap();
        let mut host = host.permuted_axes(order);
        for (axis, &(start, step)) in cuts.iter().enumerate() {
            host.slice_axis_inplace(Axis(axis), Slice::new(start as isize, None, step));
        }
        let cuts: Vec<_> = cuts.iter().map(|&(start, step)| Cut::stepped(start.., step)).collect();
        (array.slice(cuts).unwrap(), host)
    }
}
