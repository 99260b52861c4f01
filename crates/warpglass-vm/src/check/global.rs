//! The accesses to global memory in one launch.
//!
//! A line of 128 bytes keeps up to three runs, in 40 bytes, for as long as that describes it. Only
//! then is it given cells for each element.

use rustc_hash::FxHashMap;

use super::cells::Cells;
use super::{Detector, LINE, Layout, Races, Record, Run, Signals, View, line_mask};
use crate::exec::Touch;
use crate::lower::{Program, Strength};
use crate::memory::Verb;

const RUNS: usize = 3;
const PAGE: u64 = 128;

/// Which bytes of its line a run has.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Extent {
    start: u8,
    end: u8,
    shift: u8,
}

impl Extent {
    fn mask(self) -> u128 {
        line_mask(self.start.into(), (self.end - self.start).into())
    }

    /// The record of the lane that has a byte.
    #[inline(always)]
    fn record_at(self, first: Record, byte: u8) -> Record {
        first + u64::from((byte - self.start) >> self.shift)
    }
}

#[derive(Clone, Copy, Default)]
struct Line {
    /// Oldest first.
    records: [Record; RUNS],
    extents: [Extent; RUNS],
    count: u8,
    /// One more than the index of its cells, if it has them.
    cells: u32,
}

pub(crate) struct GlobalShadow {
    numbers: FxHashMap<u64, usize>,
    pages: Vec<Box<[Line; PAGE as usize]>>,
    /// Page addresses that were used lately, and their numbers.
    recent: [(u64, usize); 16],
    cells: Vec<Cells>,
    pub races: Races,
}

impl Default for GlobalShadow {
    fn default() -> Self {
        Self {
            numbers: FxHashMap::default(),
            pages: Vec::new(),
            recent: [(u64::MAX, 0); 16],
            cells: Vec::new(),
            races: Races::default(),
        }
    }
}

impl Line {
    fn runs(&self) -> impl Iterator<Item = (Record, Extent)> {
        self.records.into_iter().zip(self.extents).take(self.count.into())
    }

    #[inline(always)]
    fn remove(&mut self, index: usize) {
        for index in index..RUNS - 1 {
            (self.records[index], self.extents[index]) =
                (self.records[index + 1], self.extents[index + 1]);
        }
        self.count -= 1;
    }

    /// Checks a run against those here, and drops the ones that it makes useless.
    #[inline(always)]
    fn check(&mut self, run: &Run, new: Extent, detector: &mut Detector<'_>) {
        let (layout, writes) = (detector.layout, detector.layout.writes(run.record));
        for index in (0..self.count.into()).rev() {
            let (first, old): (Record, Extent) = (self.records[index], self.extents[index]);
            let (start, end) = (old.start.max(new.start), old.end.min(new.end));
            if start >= end {
                continue;
            }
            let same_threads = old.shift == new.shift
                && layout.who(old.record_at(first, start) ^ new.record_at(run.record, start)) == 0;
            let done = same_threads || detector.view.is_past(layout, first, run.record);
            if !done && (writes || layout.writes(first)) {
                for byte in (start..end).step_by(1 << old.shift.min(new.shift)) {
                    let (earlier, later) =
                        (old.record_at(first, byte), new.record_at(run.record, byte));
                    if !detector.view.includes(layout, earlier, later) {
                        let address = run.address + u64::from(byte - new.start);
                        detector.conflict(
                            earlier,
                            later,
                            address,
                            run.changed >> (later - run.record) & 1 == 1,
                        );
                    }
                }
            }
            let supersedes = match (writes, layout.writes(first)) {
                (true, _) if detector.is_weak(run.record) => true,
                (true, true) => !detector.is_weak(first),
                (_, written) => done && !written,
            };
            if supersedes && (start, end) == (old.start, old.end) {
                self.remove(index);
            }
        }
    }

    /// Returns false if the line needs cells.
    #[inline(always)]
    fn keep(&mut self, record: Record, new: Extent, layout: &Layout) -> bool {
        let count = usize::from(self.count);
        for (&first, old) in self.records.iter().zip(&mut self.extents).take(count) {
            if (old.end, old.shift) == (new.start, new.shift)
                && old.record_at(first, old.end) == record
                && layout.block(first ^ record) == 0
            {
                old.end = new.end;
                return true;
            }
        }
        if count == RUNS {
            // Give up a read whose bytes the others cover, the newest first.
            let old = |index: usize| (self.records[index], self.extents[index].mask());
            let all = [old(0), old(1), old(2), (record, new.mask())];
            let others = |index| {
                (0..=RUNS)
                    .filter(|&other| other != index)
                    .fold(0, |mask, other| mask | all[other].1)
            };
            match (0..=RUNS)
                .rfind(|&index| !layout.writes(all[index].0) && all[index].1 & !others(index) == 0)
            {
                Some(RUNS) => return true,
                Some(index) => self.remove(index),
                None => return false,
            }
        }
        (self.records[usize::from(self.count)], self.extents[usize::from(self.count)]) =
            (record, new);
        self.count += 1;
        true
    }
}

impl GlobalShadow {
    #[cold]
    fn page_number(&mut self, page: u64) -> usize {
        *self.numbers.entry(page).or_insert_with(|| {
            self.pages.push(Box::new([Line::default(); PAGE as usize]));
            self.pages.len() - 1
        })
    }

    #[inline(always)]
    pub fn access(&mut self, run: &Run, layout: &Layout, program: &Program, view: &View) {
        let page = run.address / LINE / PAGE;
        let slot = (page.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 60) as usize;
        if self.recent[slot].0 != page {
            self.recent[slot] = (page, self.page_number(page));
        }
        let (number, index) = (self.recent[slot].1, (run.address / LINE % PAGE) as usize);
        let (line, start) = (&mut self.pages[number][index], (run.address % LINE) as u8);
        let (old, new) =
            (line.records[0], Extent { start, end: start + run.bytes, shift: run.shift });
        // Mostly a line is fresh, or these very lanes have only read it.
        let repeats = line.count == 1
            && line.extents[0] == new
            && layout.who(old ^ run.record) == 0
            && !layout.writes(old);
        if (line.count == 0 && line.cells == 0) || repeats {
            (line.records[0], line.extents[0], line.count) = (run.record, new, 1);
        } else {
            self.revisit(number, index, &{ *run }, layout, program, view);
        }
    }

    #[inline(never)]
    fn revisit(
        &mut self,
        page: usize,
        index: usize,
        run: &Run,
        layout: &Layout,
        program: &Program,
        view: &View,
    ) {
        let (line, start) = (&mut self.pages[page][index], (run.address % LINE) as u8);
        let detector = &mut Detector { layout, program, view, races: &mut self.races };
        if let Some(index) = line.cells.checked_sub(1) {
            return self.cells[index as usize].access(LINE as usize, start.into(), run, detector);
        }
        let new = Extent { start, end: start + run.bytes, shift: run.shift };
        line.check(run, new, detector);
        if !line.keep(run.record, new, layout) {
            let mut cells = Cells::default();
            for (record, Extent { start, end, shift }) in line.runs().chain([(run.record, new)]) {
                let run = Run { record, bytes: end - start, shift, ..*run };
                cells.insert(
                    LINE as usize,
                    start.into(),
                    &run,
                    &Detector { view: &View::default(), races: &mut Races::default(), ..*detector },
                );
            }
            self.cells.push(cells);
            *line = Line { cells: self.cells.len() as u32, ..Line::default() };
        }
    }

    /// Notes that a block has written to what may be a flag.
    pub fn signal(&mut self, block: u64, signals: Signals) {
        let signalled = &mut self.races.signalled;
        signalled.resize(signalled.len().max(block as usize + 1), Signals::default());
        signalled[block as usize] = signals;
    }

    /// Every byte that was touched, in order.
    pub fn footprint(&self, layout: &Layout, program: &Program) -> Vec<Touch> {
        let mut pages: Vec<_> = self.numbers.iter().collect();
        pages.sort_unstable();
        let (mut touches, mut open) =
            (Vec::<Touch>::new(), FxHashMap::<(usize, bool), usize>::default());
        for (&page, &number) in pages {
            for (line, address) in
                self.pages[number].iter().zip((page * PAGE * LINE..).step_by(LINE as usize))
            {
                let runs = line.runs().map(|(record, extent)| {
                    (extent.start.into(), (extent.end - extent.start).into(), record)
                });
                let cells = line
                    .cells
                    .checked_sub(1)
                    .into_iter()
                    .flat_map(|index| self.cells[index as usize].records());
                for (offset, size, record) in runs.chain(cells) {
                    let (op, writes, start): (_, _, u64) =
                        (layout.op(record), layout.writes(record), address + offset);
                    match open.get(&(op, writes)).map(|&index| &mut touches[index].bytes) {
                        Some(bytes) if (bytes.start..=bytes.end).contains(&start) => {
                            bytes.end = bytes.end.max(start + size)
                        }
                        _ => {
                            open.insert((op, writes), touches.len());
                            touches.push(Touch {
                                strong: program
                                    .access(layout, record)
                                    .is_some_and(|access| access.strength != Strength::Weak),
                                bytes: start..start + size,
                                verb: if writes { Verb::Write } else { Verb::Read },
                                op,
                            });
                        }
                    }
                }
            }
        }
        touches.sort_by_key(|touch| touch.bytes.start);
        touches
    }
}
