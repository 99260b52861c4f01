//! Lists the bytes that the shadow memory has records of.

use rustc_hash::FxHashMap;

use super::{GlobalShadow, LINE, PAGE};
use crate::analysis::race::RecordLayout;
use crate::analysis::race::cells::Cells;
use crate::lower::{Program, Strength};
use crate::memory::{AccessMode, Detail, TouchedRange};

/// A sample of a large footprint has one page in this many, and the pages at this many ends of runs.
const SAMPLE_STRIDE: usize = 16;
const SAMPLE_ENDS: usize = 64;
/// In each page, it stops after this many ranges and lines with cells.
const SAMPLE_COST: usize = 8;

impl GlobalShadow {
    /// The first address of each page that has been touched.
    pub fn page_addresses(&self) -> impl Iterator<Item = u64> {
        self.pages.keys().map(|page| page * PAGE * LINE)
    }

    /// The bytes that were touched, in no order.
    pub fn footprint(
        &mut self,
        layout: &RecordLayout,
        program: &Program,
        detail: Detail,
    ) -> Vec<TouchedRange> {
        let mut pages: Vec<_> = self.pages.iter().collect();
        pages.sort_unstable();
        let stride = (pages.len() / SAMPLE_ENDS).clamp(1, SAMPLE_STRIDE);
        if detail == Detail::Sample && stride > 1 {
            let is_inside = |index: usize| {
                index > 0
                    && pages.get(index + 1).is_some_and(|next| next.0 - pages[index - 1].0 == 2)
            };
            let mut ends = 0..SAMPLE_ENDS;
            let is_sampled = |&index: &usize| {
                index % stride == 0 || (!is_inside(index) && ends.next().is_some())
            };
            pages = (0..pages.len()).filter(is_sampled).map(|index| pages[index]).collect();
        }
        let (mut touches, mut open) =
            (Vec::<TouchedRange>::new(), FxHashMap::<(usize, bool), usize>::default());
        for (&page, &handle) in pages {
            let (first, mut with_cells) = (touches.len(), 0);
            for (line, address) in self
                .lines
                .get(handle, PAGE as usize)
                .iter()
                .zip((page * PAGE * LINE..).step_by(LINE as usize))
            {
                if line.count == 0 && line.cell == 0 {
                    continue;
                }
                if detail == Detail::Sample && touches.len() - first + with_cells >= SAMPLE_COST {
                    break;
                }
                with_cells += usize::from(line.cell != 0);
                let segments = line.segments().map(|(record, range)| {
                    (range.start().into(), (range.end - range.start()).into(), record)
                });
                let cells = (line.cell != 0).then(|| line.cells(&mut self.cells));
                let cells = cells.iter().flat_map(Cells::records);
                for (offset, size, record) in segments.chain(cells) {
                    let (op, writes, start): (_, _, u64) =
                        (layout.op(record), layout.writes(record), address + offset);
                    match open.get(&(op, writes)).map(|&index| &mut touches[index].bytes) {
                        Some(bytes) if (bytes.start..=bytes.end).contains(&start) => {
                            bytes.end = bytes.end.max(start + size)
                        }
                        _ => {
                            open.insert((op, writes), touches.len());
                            touches.push(TouchedRange {
                                strong: program
                                    .access(layout, record)
                                    .is_some_and(|access| access.strength != Strength::Weak),
                                bytes: start..start + size,
                                mode: if writes { AccessMode::Write } else { AccessMode::Read },
                                op,
                            });
                        }
                    }
                }
            }
        }
        touches
    }
}
