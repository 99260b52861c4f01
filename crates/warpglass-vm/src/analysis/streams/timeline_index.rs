//! Finds the timelines that have touched some bytes, without asking every timeline.

use std::collections::BTreeSet;
use std::ops::Range;

use super::vector_clock::Timeline;

/// Ranges that may overlap, each with a timeline.
#[derive(Default)]
pub(super) struct TimelineIndex {
    /// The logarithm of each one's length, its start, its end and its timeline. Those of one logarithm
    /// that reach a byte start close before it.
    entries: BTreeSet<(u32, u64, u64, Timeline)>,
    /// A bit for each logarithm that has been seen.
    scales: u64,
}

impl TimelineIndex {
    /// `bytes` is not empty.
    pub fn insert(&mut self, bytes: Range<u64>, timeline: Timeline) {
        let scale = (bytes.end - bytes.start).ilog2();
        self.scales |= 1 << scale;
        self.entries.insert((scale, bytes.start, bytes.end, timeline));
    }

    pub fn remove(&mut self, bytes: &Range<u64>, timeline: Timeline) {
        self.entries.remove(&((bytes.end - bytes.start).ilog2(), bytes.start, bytes.end, timeline));
    }

    pub fn overlapping(&self, bytes: Range<u64>) -> impl Iterator<Item = (Range<u64>, Timeline)> {
        let without_lowest = |&scales: &u64| Some(scales & scales.wrapping_sub(1));
        let scales = std::iter::successors(Some(self.scales), without_lowest);
        let near = scales.take_while(|&scales| scales != 0).flat_map(move |scales| {
            let scale = scales.trailing_zeros();
            let first = bytes.start.saturating_sub(u64::MAX >> (63 - scale));
            self.entries.range((scale, first, 0, Timeline(0))..(scale, bytes.end, 0, Timeline(0)))
        });
        near.filter(move |entry| entry.2 > bytes.start)
            .map(|&(_, start, end, timeline)| (start..end, timeline))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn it_agrees_with_a_search(ranges in prop::collection::vec((0..200u64, 1..70u64), 1..40)) {
            let ranges: Vec<_> = ranges.into_iter().map(|(start, length)| start..start + length).collect();
            let mut index = TimelineIndex::default();
            for (timeline, bytes) in ranges.iter().enumerate() {
                let found: BTreeSet<_> = index.overlapping(bytes.clone()).map(|(_, timeline)| timeline.0).collect();
                let overlaps = |&at: &usize| ranges[at].start < bytes.end && bytes.start < ranges[at].end;
                prop_assert_eq!(found, (0..timeline).filter(overlaps).collect());
                index.insert(bytes.clone(), Timeline(timeline));
            }
        }
    }
}
