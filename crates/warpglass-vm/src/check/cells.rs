//! The accesses to a stretch of memory, kept for each element.

use super::{Detector, Layout, Record, Run};

/// The last plain write, and two other accesses since.
type Cell = [Record; 3];

/// Cells start as wide as the first access, and are split when a narrower one comes.
#[derive(Default)]
pub(super) struct Cells {
    shift: u32,
    cells: Vec<Cell>,
}

/// Keeps an access that is not a plain write. `done` says which of the two others it follows.
#[inline(always)]
fn keep(cell: &mut Cell, layout: &Layout, record: Record, done: [bool; 2]) {
    // A read never stands in for a write, and the first of many readers stays.
    let replaces = |index: usize| layout.writes(record) || !layout.writes(cell[index]);
    let second = !(done[0] && replaces(1)) && (replaces(2) || !replaces(1));
    cell[1 + usize::from(second)] = record;
}

impl Cells {
    pub fn clear(&mut self) {
        self.cells.clear();
    }

    /// Makes the cells of `size` bytes narrow enough for elements of `1 << shift`.
    #[inline(always)]
    fn fit(&mut self, size: usize, shift: u32) {
        if self.cells.is_empty() || shift < self.shift {
            self.split(size, shift);
        }
    }

    #[cold]
    fn split(&mut self, size: usize, shift: u32) {
        if self.cells.is_empty() {
            self.cells.resize(size.div_ceil(1 << shift), [0; 3]);
        } else {
            let parent = |index: usize| self.cells[index >> (self.shift - shift)];
            self.cells = (0..size.div_ceil(1 << shift)).map(parent).collect();
        }
        self.shift = shift;
    }

    /// The cells of a run that starts `offset` bytes in, and how many bits of an index are within a lane.
    #[inline(always)]
    fn of(&mut self, size: usize, offset: usize, run: &Run) -> (&mut [Cell], u32) {
        self.fit(size, run.shift.into());
        let cells = &mut self.cells[offset >> self.shift..][..usize::from(run.bytes) >> self.shift];
        (cells, u32::from(run.shift) - self.shift)
    }

    /// Checks a run, and keeps it.
    #[inline]
    pub fn access(&mut self, size: usize, offset: usize, run: &Run, detector: &mut Detector<'_>) {
        let (layout, view) = (*detector.layout, detector.view);
        let writes = layout.writes(run.record);
        let plain_write = writes && detector.is_weak(run.record);
        let (cells, within) = self.of(size, offset, run);
        let mut last = [0; 3];
        for (index, cell) in cells.iter_mut().enumerate() {
            let lane = index >> within;
            let record = run.record + lane as u64;
            let done = cell.map(|earlier| earlier == 0 || view.includes(&layout, earlier, record));
            // A lane that covers several cells with the same past counts once.
            if done != [true; 3]
                && (std::mem::replace(&mut last, *cell) != *cell || index == lane << within)
            {
                for (&earlier, _) in cell
                    .iter()
                    .zip(done)
                    .filter(|&(&earlier, done)| !done && (writes || layout.writes(earlier)))
                {
                    let address = run.address + ((index as u64) << (u32::from(run.shift) - within));
                    detector.conflict(earlier, record, address, run.changed >> lane & 1 == 1);
                }
            }
            if plain_write {
                *cell = [record, 0, 0];
            } else {
                keep(cell, &layout, record, [done[1], done[2]]);
            }
        }
    }

    /// Keeps a run that has been checked already.
    pub fn insert(&mut self, size: usize, offset: usize, run: &Run, detector: &Detector<'_>) {
        let (layout, view) = (detector.layout, detector.view);
        let plain_write = layout.writes(run.record) && detector.is_weak(run.record);
        let (cells, within) = self.of(size, offset, run);
        for (index, cell) in cells.iter_mut().enumerate() {
            let record = run.record + (index >> within) as u64;
            let done = [cell[1], cell[2]].map(|earlier| {
                earlier == 0
                    || layout.who(earlier ^ record) == 0
                    || view.is_past(layout, earlier, record)
            });
            if plain_write {
                *cell = [record, 0, 0];
            } else {
                keep(cell, layout, record, done);
            }
        }
    }

    /// Changes the record of a write, where it is still the last.
    pub fn replace(&mut self, offset: usize, bytes: usize, old: Record, new: Record) {
        let cells = self.cells.iter_mut().skip(offset >> self.shift).take(bytes >> self.shift);
        cells.filter(|cell| cell[0] == old).for_each(|cell| cell[0] = new);
    }

    /// The offset, size and record of each access that is kept.
    pub fn records(&self) -> impl Iterator<Item = (u64, u64, Record)> {
        let of_cell = move |(index, cell): (usize, &Cell)| {
            cell.map(|record| ((index as u64) << self.shift, 1 << self.shift, record))
        };
        self.cells.iter().enumerate().flat_map(of_cell).filter(|&(.., record)| record != 0)
    }
}
