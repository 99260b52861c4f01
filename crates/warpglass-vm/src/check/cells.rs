//! The accesses to a stretch of memory, kept for each element.

use super::{Detector, Layout, Record, Run};

/// For each element: the last plain write, and two other accesses since. Cells start as wide as the
/// first access, and are split when a narrower one comes.
#[derive(Default)]
pub(super) struct Cells {
    shift: u32,
    /// All the writes, then all the first others, then all the second.
    records: Vec<Record>,
}

/// Keeps an access that is not a plain write. `done` says whether it follows the first of the others.
#[inline(always)]
fn keep(others: [Record; 2], layout: &Layout, record: Record, done: bool) -> [Record; 2] {
    // A read never stands in for a write, and the first of many readers stays.
    let (first, second) = (
        layout.writes(record) | !layout.writes(others[0]),
        layout.writes(record) | !layout.writes(others[1]),
    );
    if first & (done | !second) { [record, others[1]] } else { [others[0], record] }
}

impl Cells {
    pub fn clear(&mut self) {
        self.records.clear();
    }

    #[cold]
    fn split(&mut self, size: usize, shift: u32) {
        let count = 3 * (size >> shift);
        if self.records.is_empty() {
            self.records.resize(count, 0);
        } else {
            self.records =
                (0..count).map(|index| self.records[index >> (self.shift - shift)]).collect();
        }
        self.shift = shift;
    }

    /// The cells of a run that starts `offset` bytes into `size`, which is a multiple of 16, and how
    /// many bits of an index are within one lane.
    #[inline(always)]
    fn of(&mut self, size: usize, offset: usize, run: &Run) -> ([&mut [Record]; 3], u32) {
        if self.records.is_empty() || u32::from(run.shift) < self.shift {
            self.split(size, run.shift.into());
        }
        let (first, count) = (offset >> self.shift, usize::from(run.bytes) >> self.shift);
        let (writes, others) = self.records.split_at_mut(size >> self.shift);
        let (one, two) = others.split_at_mut(size >> self.shift);
        (
            [&mut writes[first..][..count], &mut one[first..][..count], &mut two[first..][..count]],
            u32::from(run.shift) - self.shift,
        )
    }

    /// Checks a run, and keeps it.
    #[inline(always)]
    pub fn access(&mut self, size: usize, offset: usize, run: &Run, detector: &mut Detector<'_>) {
        let (layout, horizon) = (*detector.layout, detector.view.horizon(detector.layout));
        let ([writes, one, two], within) = self.of(size, offset, run);
        // A first look, without branches, finds most accesses to be in order.
        let mut doubt = false;
        for index in 0..writes.len() {
            let record = run.record + (index as u64 >> within);
            let open =
                |earlier| !horizon.includes(earlier, record) & layout.writes(earlier | record);
            doubt |= open(writes[index]) | open(one[index]) | open(two[index]);
        }
        if doubt {
            check([writes, one, two], within, run, detector);
        }
        self.insert(size, offset, run, detector);
    }

    /// Keeps a run that has been checked.
    #[inline(always)]
    pub fn insert(&mut self, size: usize, offset: usize, run: &Run, detector: &Detector<'_>) {
        let (layout, horizon) = (*detector.layout, detector.view.horizon(detector.layout));
        let ([writes, one, two], within) = self.of(size, offset, run);
        if layout.writes(run.record) && detector.is_weak(run.record) {
            for index in 0..writes.len() {
                (writes[index], one[index], two[index]) =
                    (run.record + (index as u64 >> within), 0, 0);
            }
        } else {
            for index in 0..writes.len() {
                let record = run.record + (index as u64 >> within);
                [one[index], two[index]] = keep(
                    [one[index], two[index]],
                    &layout,
                    record,
                    horizon.includes(one[index], record),
                );
            }
        }
    }

    /// Changes the record of a write, where it is still the last.
    pub fn replace(&mut self, offset: usize, bytes: usize, old: Record, new: Record) {
        let writes = self.records.iter_mut().skip(offset >> self.shift).take(bytes >> self.shift);
        writes.filter(|write| **write == old).for_each(|write| *write = new);
    }

    /// The offset, size and record of each access that is kept.
    pub fn records(&self) -> impl Iterator<Item = (u64, u64, Record)> {
        let count = self.records.len() / 3;
        let of_cell = move |index: usize| {
            [0, 1, 2].map(|kind| {
                ((index as u64) << self.shift, 1 << self.shift, self.records[kind * count + index])
            })
        };
        (0..count).flat_map(of_cell).filter(|&(.., record)| record != 0)
    }
}

#[inline(never)]
fn check(cells: [&[Record]; 3], within: u32, run: &Run, detector: &mut Detector<'_>) {
    let (layout, cell) =
        (detector.layout, |index: usize| [cells[0][index], cells[1][index], cells[2][index]]);
    for index in 0..cells[0].len() {
        let lane = index >> within;
        // A lane that covers several cells with the same past counts once.
        if index != lane << within && cell(index) == cell(index - 1) {
            continue;
        }
        let (record, address) = (
            run.record + lane as u64,
            run.address + ((index as u64) << (u32::from(run.shift) - within)),
        );
        for earlier in cell(index) {
            if earlier != 0
                && layout.writes(earlier | record)
                && !detector.view.includes(layout, earlier, record)
            {
                detector.conflict(earlier, record, address, run.changed >> lane & 1 == 1);
            }
        }
    }
}
