//! The shadow memory for one launch's accesses to global memory.

mod footprint;
mod line;
mod non_coherent;

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use self::line::{Line, LineRange};
use self::non_coherent::NonCoherentLoads;
use super::arena::Arena;
use super::cells::Cells;
use super::{
    Completion, Detector, FlagWrites, LINE, LineAccess, Races, Record, RecordLayout, View,
    line_mask,
};
use crate::lower::Program;
use crate::memory::host::Shortage;
use crate::simd::prefetch;

/// How many lines' shadows are allocated together.
const PAGE: u64 = 128;

pub(crate) struct GlobalShadow {
    /// The handle of each page's lines.
    pages: FxHashMap<u64, u64>,
    /// A cache of `pages`.
    recent: [(u64, u64); 16],
    lines: Arena<Line>,
    cells: Arena<Record>,
    pub races: Races,
    pub non_coherent: NonCoherentLoads,
    /// Set once the host has had no memory for an access.
    pub shortage: Option<Shortage>,
}

impl Default for GlobalShadow {
    fn default() -> Self {
        let (pages, lines, cells, races, non_coherent) = Default::default();
        Self {
            pages,
            recent: [(u64::MAX, 0); 16],
            lines,
            cells,
            races,
            non_coherent,
            shortage: None,
        }
    }
}

impl GlobalShadow {
    /// Makes it ready for another launch.
    pub fn clear(&mut self) {
        self.lines.clear();
        self.cells.clear();
        let (lines, cells) = (std::mem::take(&mut self.lines), std::mem::take(&mut self.cells));
        *self = Self { lines, cells, ..Self::default() };
    }

    #[inline(never)]
    fn page(&mut self, page: u64) -> Option<u64> {
        match self.pages.entry(page) {
            Entry::Occupied(known) => Some(*known.get()),
            Entry::Vacant(_) if self.shortage.is_some() => None,
            Entry::Vacant(place) => {
                let handle = self.lines.take(PAGE as usize);
                Some(*place.insert(handle.map_err(|error| self.shortage = Some(error)).ok()?))
            }
        }
    }

    /// The handle of an address's line.
    #[inline(always)]
    fn find(&mut self, address: u64) -> Option<u64> {
        let page = address / LINE / PAGE;
        let slot = (page.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 60) as usize;
        if self.recent[slot].0 != page {
            self.recent[slot] = (page, self.page(page)?);
        }
        Some(self.recent[slot].1 + address / LINE % PAGE)
    }

    #[inline(always)]
    pub fn access(
        &mut self,
        segment: &LineAccess,
        layout: &RecordLayout,
        program: &Program,
        view: &View,
    ) {
        let Some(handle) = self.find(segment.address) else { return };
        if self.non_coherent.may_conflict(segment, layout, program) {
            self.check_coherence(handle, &{ *segment }, layout, program);
        }
        if !self.lines.get(handle, 1)[0].try_replace(segment.record, LineRange::of(segment), layout)
        {
            self.access_slow_path(handle, &{ *segment }, layout, program, view);
        }
    }

    /// Starts fetching the shadows of up to 32 addresses. If they are scattered, their misses
    /// in the cache would otherwise come one after another.
    #[inline(never)]
    pub fn prefetch(&mut self, addresses: impl Iterator<Item = u64>) {
        let (mut wanted, mut count, mut last) = ([(0, 0); 32], 0, 0);
        for address in addresses.take(wanted.len()) {
            if std::mem::replace(&mut last, address / LINE) != address / LINE
                && let Some(handle) = self.find(address)
            {
                prefetch(self.lines.get(handle, 1).as_ptr());
                (wanted[count], count) = ((handle, address % LINE), count + 1);
            }
        }
        for &(handle, offset) in &wanted[..count] {
            let line = self.lines.get(handle, 1)[0];
            if line.cell != 0 {
                line.cells(&mut self.cells).prefetch(offset as usize);
            }
        }
    }

    /// Checks a segment, and those that follow it up to the address `end`, a line and as many threads
    /// further on each.
    pub fn access_range(
        &mut self,
        mut segment: LineAccess,
        end: u64,
        changed: impl Fn(u64) -> u32,
        layout: &RecordLayout,
        program: &Program,
        view: &View,
    ) {
        let range = LineRange::of(&segment);
        while segment.address < end
            && let Some(handle) = self.find(segment.address)
        {
            let mut count =
                (end - segment.address).div_ceil(LINE).min(PAGE - segment.address / LINE % PAGE);
            if self.non_coherent.may_conflict(&segment, layout, program) {
                self.check_coherence(handle, &{ segment }, layout, program);
                count = 1;
            }
            let (lines, mut done) = (self.lines.get(handle, count as usize), 0);
            while lines
                .get_mut(done as usize)
                .is_some_and(|line| line.try_replace(segment.record, range, layout))
            {
                (segment, done) = (segment.next_line(), done + 1);
            }
            if done < count {
                self.access_slow_path(
                    handle + done,
                    &LineAccess { changed: changed(segment.address), ..segment },
                    layout,
                    program,
                    view,
                );
                segment = segment.next_line();
            }
        }
    }

    #[inline(never)]
    fn access_slow_path(
        &mut self,
        handle: u64,
        segment: &LineAccess,
        layout: &RecordLayout,
        program: &Program,
        view: &View,
    ) {
        let detector = &mut Detector { layout, program, view, races: &mut self.races };
        if self.shortage.is_none() {
            self.shortage =
                self.lines.get(handle, 1)[0].access(segment, &mut self.cells, detector).err();
        }
    }

    /// False only if nothing near the address has been touched.
    pub fn has_page(&self, address: u64) -> bool {
        self.pages.contains_key(&(address / LINE / PAGE))
    }

    /// False only if the launch has written none of these bytes, which are within one line.
    pub fn may_have_written(&self, layout: &RecordLayout, address: u64, bytes: u8) -> bool {
        let Some(page) = self.pages.get(&(address / LINE / PAGE)) else {
            return self.shortage.is_some();
        };
        let line = self.lines.peek(page + address / LINE % PAGE, 1)[0];
        let wanted = line_mask((address % LINE) as u32, bytes.into());
        let cells = match line.cell {
            0 => &[],
            cell => {
                self.cells.peek(line.records[0], Cells::records_for(LINE as usize, cell.ilog2()))
            }
        };
        self.shortage.is_some()
            || cells.iter().any(|&record| layout.writes(record))
            || line
                .segments()
                .any(|(first, range)| layout.writes(first) && range.mask() & wanted != 0)
    }

    pub fn complete(&mut self, completion: &Completion) {
        let end = completion.start + completion.bytes;
        for first in (completion.start / LINE * LINE..end).step_by(LINE as usize) {
            let Some(handle) = self.find(first) else { return };
            let bytes = completion.start.saturating_sub(first)..LINE.min(end - first);
            let line = &mut self.lines.get(handle, 1)[0];
            if line.cell != 0 {
                line.cells(&mut self.cells).complete(bytes, completion);
                continue;
            }
            for (record, range) in line.records.iter_mut().zip(line.ranges) {
                if *record == completion.pending && bytes.contains(&range.start().into()) {
                    *record = completion.completed;
                }
            }
        }
    }

    /// Notes that a block has written to what may be a flag.
    pub fn note_flag_write(&mut self, block: u64, flag_writes: FlagWrites) {
        let by_block = &mut self.races.flag_writes;
        by_block.resize(by_block.len().max(block as usize + 1), FlagWrites::default());
        by_block[block as usize] = flag_writes;
    }
}
