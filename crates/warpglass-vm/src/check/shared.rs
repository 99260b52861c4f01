//! The accesses to one block's shared memory.
//!
//! Between two barriers a variable is often only read. Such reads can race with nothing so far, so
//! they are merely listed, and the list is dropped at the next barrier unless a write comes first.

use super::cells::Cells;
use super::{Detector, Record, Run};
use crate::simd::{Level, Row, first_lane};

/// How many reads of a variable are listed before they are put in its cells after all.
const LISTED: usize = 1024;

/// A warp's read of `1 << shift` bytes in each lane, at the offsets in a row less `origin`.
struct Read {
    record: Record,
    mask: u32,
    origin: u32,
    shift: u8,
}

#[derive(Default)]
pub(crate) struct Variable {
    size: usize,
    /// How many of its bytes are not initialised.
    pub undefined: u32,
    /// Whether it has been written since the last barrier.
    written: bool,
    reads: Vec<Read>,
    rows: Vec<Row>,
    cells: Cells,
}

#[derive(Default)]
pub(crate) struct SharedShadow {
    variables: Vec<Variable>,
    /// How many asynchronous copies have not been waited for.
    pub in_flight: usize,
}

impl SharedShadow {
    /// Forgets the last block. `sizes` has the index and size of each variable.
    pub fn start(&mut self, sizes: impl Iterator<Item = (usize, u32)>) {
        self.in_flight = 0;
        for (index, size) in sizes {
            self.variables.resize_with(self.variables.len().max(index + 1), Variable::default);
            let variable = &mut self.variables[index];
            (variable.size, variable.undefined) = ((size as usize).next_multiple_of(16), size);
            variable.cells.clear();
        }
        self.barrier();
    }

    #[inline(always)]
    pub fn variable(&mut self, index: usize) -> &mut Variable {
        &mut self.variables[index]
    }

    pub fn barrier(&mut self) {
        for variable in &mut self.variables {
            variable.written &= self.in_flight > 0;
            variable.reads.clear();
            variable.rows.clear();
        }
    }
}

impl Variable {
    /// Lists a read, unless it has to be checked. `record` is that of lane 0.
    #[inline(always)]
    pub fn defer(&mut self, record: Record, mask: u32, row: &Row, origin: u32, shift: u8) -> bool {
        let can = !self.written && self.reads.len() < LISTED;
        if can {
            self.reads.push(Read { record, mask, origin, shift });
            self.rows.push(*row);
        }
        can
    }

    #[inline(always)]
    pub fn access(
        &mut self,
        level: impl Level,
        offset: usize,
        run: &Run,
        detector: &mut Detector<'_>,
    ) {
        if !self.reads.is_empty() {
            level.apart(
                #[inline(always)]
                || self.catch_up(level, detector),
            );
        }
        self.written |= detector.layout.writes(run.record);
        self.cells.access(self.size, offset, run, detector);
    }

    #[inline(always)]
    fn catch_up(&mut self, level: impl Level, detector: &Detector<'_>) {
        for (Read { record, mask, origin, shift }, row) in
            self.reads.drain(..).zip(self.rows.drain(..))
        {
            let (mut left, breaks) = (mask, row.breaks(level, 1 << shift));
            while left != 0 {
                let lane = first_lane(left);
                let count = ((left & !breaks) >> lane | 1).trailing_ones().min(128 >> shift);
                let run = Run {
                    record: record + lane as u64,
                    address: 0,
                    bytes: (count << shift) as u8,
                    shift,
                    changed: 0,
                };
                self.cells.insert(
                    self.size,
                    row.0[lane].wrapping_sub(origin) as usize,
                    &run,
                    detector,
                );
                left &= !(u32::MAX >> (32 - count) << lane);
            }
        }
    }

    /// Turns an asynchronous copy's record into that of an ordinary write.
    pub fn land(&mut self, offset: usize, bytes: usize, in_flight: Record, landed: Record) {
        self.written = true;
        self.cells.replace(offset, bytes, in_flight, landed);
    }
}
