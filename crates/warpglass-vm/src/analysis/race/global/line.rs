//! The shadow of one line of 128 bytes.
//!
//! It keeps up to three segments, in 32 bytes, for as long as that describes it. Only then is it given cells
//! for each element.

use crate::analysis::race::arena::{Arena, Zeroable};
use crate::analysis::race::cells::Cells;
use crate::analysis::race::{
    Detector, LINE, LineAccess, Races, Record, RecordLayout, View, line_mask,
};
use crate::memory::host::Shortage;

const MAX_SEGMENTS: usize = 3;

/// Which bytes of its line a segment has.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct LineRange {
    /// Twice the start, plus the size of a lane's element, which the start is a multiple of.
    pub packed: u8,
    pub end: u8,
}

impl LineRange {
    #[inline(always)]
    pub fn of(segment: &LineAccess) -> Self {
        let start = (segment.address % LINE) as u8;
        Self { packed: 2 * start + (1 << segment.shift), end: start + segment.bytes }
    }

    #[inline(always)]
    pub fn start(self) -> u8 {
        (self.packed & self.packed.wrapping_sub(1)) / 2
    }

    #[inline(always)]
    pub fn shift(self) -> u8 {
        self.packed.trailing_zeros() as u8
    }

    pub fn mask(self) -> u128 {
        line_mask(self.start().into(), (self.end - self.start()).into())
    }

    #[inline(always)]
    fn covers(self, other: Self) -> bool {
        self.start() <= other.start() && other.end <= self.end
    }

    /// The record of the lane that has a byte.
    #[inline(always)]
    pub fn record_at(self, first: Record, byte: u8) -> Record {
        first + u64::from((byte - self.start()) >> self.shift())
    }
}

/// The shadow of 128 bytes.
#[derive(Clone, Copy, Default)]
pub(super) struct Line {
    /// The first record of each segment, oldest first. If the line has cells, the first is their handle.
    pub records: [Record; MAX_SEGMENTS],
    pub ranges: [LineRange; MAX_SEGMENTS],
    pub count: u8,
    /// The bytes in each of its cells, or 0 if it has none.
    pub cell: u8,
}

// SAFETY: it is made of integers.
unsafe impl Zeroable for Line {}

impl Line {
    pub fn segments(&self) -> impl Iterator<Item = (Record, LineRange)> {
        self.records.into_iter().zip(self.ranges).take(self.count.into())
    }

    #[inline(always)]
    pub fn cells<'a>(&self, arena: &'a mut Arena<Record>) -> Cells<'a> {
        let shift = self.cell.trailing_zeros();
        Cells {
            shift,
            records: arena.get(self.records[0], Cells::records_for(LINE as usize, shift)),
        }
    }

    /// Gives it cells of `1 << shift` bytes, which take over from any that it has.
    #[cold]
    fn split(&mut self, shift: u8, arena: &mut Arena<Record>) -> Result<(), Shortage> {
        let coarse = if self.cell == 0 { Vec::new() } else { self.cells(arena).records.to_vec() };
        let handle = arena.take(Cells::records_for(LINE as usize, shift.into()))?;
        *self = Self { records: [handle; MAX_SEGMENTS], cell: 1 << shift, ..Self::default() };
        self.cells(arena).refine(&coarse);
        Ok(())
    }

    #[inline(always)]
    fn remove(&mut self, index: usize) {
        for index in index..MAX_SEGMENTS - 1 {
            (self.records[index], self.ranges[index]) =
                (self.records[index + 1], self.ranges[index + 1]);
        }
        self.count -= 1;
    }

    /// The fast path: records a segment in a line that is fresh, or that these very lanes have only read.
    /// Returns false for any other line.
    #[inline(always)]
    pub fn try_replace(&mut self, record: Record, new: LineRange, layout: &RecordLayout) -> bool {
        let repeats = self.count == 1
            && self.ranges[0] == new
            && layout.global_thread(self.records[0] ^ record) == 0
            && !layout.writes(self.records[0]);
        let takes = (self.count == 0 && self.cell == 0) || repeats;
        if takes {
            (self.records[0], self.ranges[0], self.count) = (record, new, 1);
        }
        takes
    }

    #[inline(always)]
    pub fn access(
        &mut self,
        segment: &LineAccess,
        arena: &mut Arena<Record>,
        detector: &mut Detector<'_>,
    ) -> Result<(), Shortage> {
        let new = LineRange::of(segment);
        if self.cell != 0 {
            if self.cell > 1 << segment.shift {
                self.split(segment.shift, arena)?;
            }
            self.cells(arena).access(new.start().into(), segment, detector);
            return Ok(());
        }
        if detector.program.communicates {
            self.forget_before_tickets(segment.record, new, detector);
        }
        self.check(segment, new, detector);
        if !self.keep(segment.record, new, detector.layout) {
            let old = *self;
            let all = || old.segments().chain([(segment.record, new)]);
            self.split(
                all().fold(segment.shift, |finest, (_, range)| finest.min(range.shift())),
                arena,
            )?;
            let detector =
                &Detector { view: &View::default(), races: &mut Races::default(), ..*detector };
            for (record, range) in all() {
                let segment = LineAccess {
                    record,
                    bytes: range.end - range.start(),
                    shift: range.shift(),
                    overwrites: detector.program.overwrites(detector.layout, record),
                    ..*segment
                };
                self.cells(arena).insert(range.start().into(), &segment, detector);
            }
        }
        Ok(())
    }

    /// Drops the atomics that came before one which a segment follows as a ticket.
    fn forget_before_tickets(&mut self, record: Record, new: LineRange, detector: &Detector<'_>) {
        for index in (0..usize::from(self.count).saturating_sub(1)).rev() {
            let old = self.ranges[index];
            let byte = old.start().max(new.start());
            let is_ticket = |(first, range): (Record, LineRange)| {
                range.covers(old)
                    && detector.layout.writes(first)
                    && detector
                        .follows_ticket(range.record_at(first, byte), new.record_at(record, byte))
            };
            if byte < old.end.min(new.end)
                && detector.is_update(self.records[index])
                && self.segments().skip(index + 1).any(is_ticket)
            {
                self.remove(index);
            }
        }
    }

    /// Whether the segment at `index` plainly happens before a new one that overlaps it from the byte `start` on.
    #[inline(always)]
    fn precedes(
        &self,
        index: usize,
        (record, new): (Record, LineRange),
        start: u8,
        detector: &Detector<'_>,
    ) -> bool {
        let (layout, first, old) = (detector.layout, self.records[index], self.ranges[index]);
        let same_threads = old.shift() == new.shift()
            && layout.global_thread(old.record_at(first, start) ^ new.record_at(record, start))
                == 0;
        (same_threads && !layout.is_pending(first)) || detector.view.is_past(layout, first, record)
    }

    /// Whether the segment at `index` is the oldest atomic that a new atomic covers and is not ordered with. That
    /// one stays, as what follows the new atomic need not follow it.
    fn is_oldest_rival(
        &self,
        index: usize,
        new: (Record, LineRange),
        detector: &Detector<'_>,
    ) -> bool {
        let is_rival = |other: usize| {
            let range = self.ranges[other];
            range.covers(self.ranges[index])
                && detector.is_update(self.records[other])
                && !self.precedes(other, new, self.ranges[index].start(), detector)
        };
        detector.is_update(new.0) && (0..=index).find(|&other| is_rival(other)) == Some(index)
    }

    /// Checks a segment against the line's own, and drops the ones that it makes useless.
    #[inline(always)]
    fn check(&mut self, segment: &LineAccess, new: LineRange, detector: &mut Detector<'_>) {
        let (layout, writes) = (detector.layout, detector.layout.writes(segment.record));
        for index in (0..self.count.into()).rev() {
            let (first, old): (Record, LineRange) = (self.records[index], self.ranges[index]);
            let (start, end) = (old.start().max(new.start()), old.end.min(new.end));
            if start >= end {
                continue;
            }
            let done = self.precedes(index, (segment.record, new), start, detector);
            if !done
                && (writes || layout.writes(first))
                && !detector.has_completed_fast(first, segment.record)
                && !(layout.same_op(first, segment.record)
                    && detector.never_races_with_itself(first))
            {
                for byte in (start..end).step_by(1 << old.shift().min(new.shift())) {
                    let (earlier, later) =
                        (old.record_at(first, byte), new.record_at(segment.record, byte));
                    if !detector.view.includes(layout, earlier, later) {
                        let address = segment.address + u64::from(byte - new.start());
                        detector.conflict(
                            earlier,
                            later,
                            address,
                            segment.changed >> (later - segment.record) & 1 == 1,
                        );
                    }
                }
            }
            let supersedes = match (writes, layout.writes(first)) {
                _ if !new.covers(old) => false,
                _ if segment.overwrites => true,
                (true, true) => {
                    !detector.program.overwrites(layout, first)
                        && (done || !self.is_oldest_rival(index, (segment.record, new), detector))
                }
                (_, written) => done && !written,
            };
            if supersedes {
                self.remove(index);
            }
        }
    }

    /// Records a segment that has been checked. Returns false if the line needs cells for that.
    #[inline(always)]
    fn keep(&mut self, record: Record, new: LineRange, layout: &RecordLayout) -> bool {
        let count = usize::from(self.count);
        for (&first, old) in self.records.iter().zip(&mut self.ranges).take(count) {
            if (old.end, old.shift()) == (new.start(), new.shift())
                && old.record_at(first, old.end) == record
                && layout.block(first ^ record) == 0
                && !layout.is_pending(record)
            {
                old.end = new.end;
                return true;
            }
        }
        if count == MAX_SEGMENTS {
            // Give up a read whose bytes the others cover, the newest first.
            let old = |index: usize| (self.records[index], self.ranges[index].mask());
            let all = [old(0), old(1), old(2), (record, new.mask())];
            let others = |index| {
                (0..=MAX_SEGMENTS)
                    .filter(|&other| other != index)
                    .fold(0, |mask, other| mask | all[other].1)
            };
            match (0..=MAX_SEGMENTS)
                .rfind(|&index| !layout.writes(all[index].0) && all[index].1 & !others(index) == 0)
            {
                Some(MAX_SEGMENTS) => return true,
                Some(index) => self.remove(index),
                None => return false,
            }
        }
        (self.records[usize::from(self.count)], self.ranges[usize::from(self.count)]) =
            (record, new);
        self.count += 1;
        true
    }
}
