//! The numbers that make the algorithms fast, and where they were measured.
//!
//! This is not part of the stable interface. It is public for the tests, which use tiny tiles to
//! reach in a moment what takes millions of elements, and for the benchmark's sweeps.

#![allow(missing_docs)]

use super::plan::{Kept, lock};
use crate::{Device, Stream};

/// How one kernel is spread over a device.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// In a block; a multiple of the warp's width.
    pub threads: u32,
    /// Of elements, for each thread to hold at once.
    pub bytes: u32,
    /// The blocks that are to fit on a multiprocessor.
    pub resident: u32,
    /// How many tiles ahead a block prefetches, with the copy engine; or 0.
    pub ahead: u32,
    /// The nanoseconds between two looks at a letter that has not come.
    pub poll_pause: u32,
    /// Whether tiles are moved by the copy engine of sm_90.
    pub uses_engine: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    pub reduce: Shape,
    pub scan: Shape,
    pub select: Shape,
    pub by_key: Shape,
    pub segmented: Shape,
    pub histogram: Shape,
    /// The shared memory that a histogram's counters may take.
    pub histogram_bytes: usize,
    pub search: Shape,
    pub gather: Shape,
    pub radix: RadixTuning,
    pub merge: Shape,
    /// Up to this many tiles, the blocks of a merge find their own splits.
    pub merge_unaided: usize,
    /// From this length on, kernels count in 64 bits. It is at most 2^31.
    pub wide_from: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct RadixTuning {
    /// For what one block can sort.
    pub block: Shape,
    /// For up to `short_length` keys, where more and smaller tiles keep the device busy.
    pub short: Shape,
    pub short_length: usize,
    /// For keys of up to four bytes, for wider ones, and for any with values.
    pub narrow: Shape,
    pub wide: Shape,
    pub pairs: Shape,
    /// The tiles that a look-back reads at once.
    pub window: u32,
    pub count: Shape,
    /// The shared memory that the counters of digits may take.
    pub count_bytes: usize,
}

pub const fn shape(threads: u32, bytes: u32, resident: u32) -> Shape {
    Shape { threads, bytes, resident, ahead: 0, poll_pause: 0, uses_engine: false }
}

const fn with_engine(shape: Shape) -> Shape {
    Shape { uses_engine: true, ..shape }
}

/// Measured on an H100 80GB HBM3 (driver 580), with `cargo bench -p warpglass --bench gpu -- sweep`.
pub const HOPPER: Tuning = Tuning {
    reduce: shape(512, 64, 4),
    scan: with_engine(shape(256, 124, 4)),
    select: with_engine(shape(256, 124, 4)),
    by_key: with_engine(shape(256, 152, 3)),
    segmented: with_engine(shape(128, 252, 6)),
    histogram: shape(1024, 64, 1),
    histogram_bytes: 192 << 10,
    search: shape(256, 8, 1),
    gather: shape(256, 16, 1),
    radix: RadixTuning {
        block: shape(512, 32, 1),
        short: shape(256, 32, 4),
        short_length: 1 << 20,
        narrow: shape(512, 96, 2),
        wide: shape(512, 128, 2),
        pairs: shape(512, 128, 2),
        window: 8,
        count: shape(1024, 64, 1),
        count_bytes: 128 << 10,
    },
    merge: shape(256, 68, 4),
    merge_unaided: 1024,
    wide_from: 1 << 31,
};

/// Shapes that any GPU can run, with no copy engine and 48 KiB of shared memory. They have been timed
/// only on an H100.
pub const PORTABLE: Tuning = Tuning {
    reduce: shape(256, 64, 4),
    scan: shape(256, 92, 3),
    select: shape(256, 92, 3),
    by_key: shape(256, 88, 3),
    segmented: shape(256, 92, 3),
    histogram: shape(512, 64, 2),
    histogram_bytes: 32 << 10,
    search: shape(256, 8, 1),
    gather: shape(256, 16, 1),
    radix: RadixTuning {
        block: shape(256, 48, 1),
        short: shape(256, 32, 2),
        short_length: 1 << 19,
        narrow: shape(256, 88, 2),
        wide: shape(256, 128, 2),
        pairs: shape(256, 128, 2),
        window: 4,
        count: shape(512, 64, 2),
        count_bytes: 32 << 10,
    },
    merge: shape(256, 60, 2),
    merge_unaided: 256,
    wide_from: 1 << 31,
};

impl Tuning {
    pub fn of(device: &Device) -> &'static Self {
        match device.info().compute_capability {
            (9, _) => &HOPPER,
            _ => &PORTABLE,
        }
    }

    /// Makes the algorithms use it on this stream.
    ///
    /// # Safety
    /// Its numbers must keep to what their fields say, as the kernels' indices rest on them.
    pub unsafe fn apply(&'static self, stream: &Stream) {
        *lock(&stream.local::<Kept>().tuning) = Some(self);
    }

    /// The size of the integers that count `len` elements.
    pub(super) fn index_bytes(&self, len: usize) -> usize {
        if len < self.wide_from { 4 } else { 8 }
    }
}
