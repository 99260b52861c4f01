//! Tells the unwritten parts of a download that its layout explains from those that a kernel has missed.
//!
//! | Gaps | Are taken for |
//! |---|---|
//! | Narrower than the widest store, and ending where a field could start | A struct's padding |
//! | Past the width of a row that the driver laid out | Pitch |
//! | That repeat throughout | Pitch, or fields that are not in use |
//! | Of several lengths, that start or end at regular places | Rows that are partly filled, or a triangle |
//! | From a count that the kernel was given, up to a round one | Padding to whole tiles |
//! | After one result for each block, and longer than those | Room that partial sums do not need |
//! | Up to the pointer that the kernel was given, and as much at the end | A halo |
//!
//! All ranges are of offsets in the allocation.

use std::ops::Range;

use super::usage::{Indexing, Pitch, Usage};

pub(super) type Gap = Range<u64>;

/// The most gaps in one period of a pattern.
const MAX_PERIOD: usize = 256;

fn length(gap: &Gap) -> u64 {
    gap.end - gap.start
}

fn gcd(one: u64, other: u64) -> u64 {
    if other == 0 { one } else { gcd(other, one % other) }
}

/// The likely size of an element: that of the narrowest store, or a word if that is a vector or unknown.
pub(super) fn element_size(usage: &Usage, gaps: &[Gap]) -> u64 {
    let stored = Some(usage.store_sizes & 15).filter(|&sizes| sizes != 0);
    let size = stored.map_or(4, |sizes| 1 << sizes.trailing_zeros());
    gaps.iter().fold(size, |size, gap| gcd(size, gcd(gap.start, gap.end)))
}

/// What is left of one gap without padding and the driver's pitch.
pub(super) fn without_padding(usage: &Usage, mut gap: Gap) -> Option<Gap> {
    if let Some(Pitch { width, pitch }) = usage.pitch {
        if gap.start % pitch >= width {
            gap.start = gap.start.next_multiple_of(pitch);
        }
        gap.end = gap.end.min((gap.end - 1) / pitch * pitch + width);
    }
    let widest = usage.store_sizes.checked_ilog2().unwrap_or(4);
    let alignment = 1 << gap.end.trailing_zeros().min(widest);
    Some(gap).filter(|gap| gap.end >= gap.start + alignment)
}

/// The distance after which the gaps repeat, if they do so at least twice and over all of `copied`.
fn period(gaps: &[Gap], copied: &Range<u64>) -> Option<u64> {
    let (first, last) = (gaps.first()?, gaps.last()?);
    (1..gaps.len().min(MAX_PERIOD + 1)).find_map(|count| {
        // The ends of the copy may cut the first gap and the last short.
        let step = match first.start == copied.start {
            true => gaps[count].end - first.end,
            false => gaps[count].start - first.start,
        };
        let repeats = |(gap, next): (&Gap, &Gap)| {
            (gap.start, (gap.end + step).min(copied.end))
                == (next.start.saturating_sub(step).max(copied.start), next.end)
        };
        let is_whole = gaps[count - 1].end <= copied.start + step
            && gaps[gaps.len() - count].start + step >= copied.end
            && length(copied) + length(last) >= 2 * step;
        (is_whole && gaps.iter().zip(&gaps[count..]).rev().all(repeats)).then_some(step)
    })
}

/// Whether gaps that repeat are columns that a kernel has missed.
fn are_missed_columns(usage: &Usage, gaps: &[Gap], step: u64, copied: &Range<u64>) -> bool {
    if let Some(Pitch { pitch, .. }) = usage.pitch {
        return step == pitch
            && usage.writer.as_ref().is_some_and(|writer| {
                !writer.was_told(gaps[0].start % pitch / element_size(usage, gaps))
            });
    }
    let (Some(writer), size) = (&usage.writer, element_size(usage, gaps)) else { return false };
    let (width, row, rows) =
        ((gaps[0].start - copied.start) / size, step / size, length(copied) / step);
    if gaps[0].end - copied.start != step {
        return false;
    }
    let ends_with_grid = writer.extents().contains(&width);
    // Its guard lets it go to the end of a row, which it would not if that were a pitch.
    let guards_row =
        writer.has_bound(row) && (!writer.has_bound(width) || (ends_with_grid && row != rows));
    // A loop over all the elements takes longer strides than the grid has threads.
    let skips = ends_with_grid
        && width >= 32
        && writer.has_bound(length(copied) / size)
        && !writer.was_told(row);
    // With no guard: it was told the rows' number and length, which is no likely pitch, and not their width.
    let knows_rows = !step.is_multiple_of(128) && writer.was_told(row) && writer.was_told(rows);
    guards_row || skips || (knows_rows && !writer.was_told(width) && !writer.has_bound(width))
}

/// Whether the gaps are the rest of rows that hold different numbers of elements.
fn are_ragged_rows(gaps: &[Gap], size: u64, copied: &Range<u64>) -> bool {
    let inner = || gaps.iter().filter(|gap| gap.start != copied.start && gap.end != copied.end);
    let is_aligned = |edge: fn(&Gap) -> u64| {
        // Any two places are regular, so two gaps must also line up with the start of the copy.
        let offset = if let [first, _] = gaps { edge(first) - copied.start } else { 0 };
        let row = gaps.windows(2).fold(offset, |row, two| gcd(row, edge(&two[1]) - edge(&two[0])));
        let mut pairs = inner().zip(inner().skip(1));
        row >= 4 * size && pairs.any(|(gap, next)| length(gap) % row != length(next) % row)
    };
    is_aligned(|gap| gap.end) || is_aligned(|gap| gap.start)
}

/// Whether the last gap only rounds a count of `unit`s that the kernel was given up to a multiple of at
/// least `least`.
fn rounds_up(usage: &Usage, gap: &Gap, unit: u64, least: u64) -> bool {
    let (count, total) = (gap.start / unit, gap.end / unit);
    let is_round = |tile: u64| total == count.next_multiple_of(tile);
    usage.writer.as_ref().is_some_and(|writer| {
        let mut tiles = (least.ilog2()..=10).map(|shift| 1 << shift);
        writer.was_told(count) && (tiles.any(is_round) || is_round(writer.block[0].into()))
    })
}

/// Those of the gaps in `copied`, which are in order and [`without_padding`], that nothing explains.
pub(super) fn unexplained(usage: &Usage, mut gaps: Vec<Gap>, copied: &Range<u64>) -> Vec<Gap> {
    let size = element_size(usage, &gaps);
    let Some((last, others)) = gaps.split_last() else { return gaps };
    if let Some(step) = period(&gaps, copied) {
        return if are_missed_columns(usage, &gaps, step, copied) { gaps } else { Vec::new() };
    }
    if are_ragged_rows(&gaps, size, copied) {
        return Vec::new();
    }
    if last.end != copied.end {
        return gaps;
    }
    let is_halo = |first: &Gap| *first == (0..usage.start) && length(first) == length(last);
    if matches!(others, [first] if is_halo(first)) {
        return Vec::new();
    }
    // The rows before the last gap may have a pitch, with which that gap then begins.
    if let Some(step) = period(others, &(copied.start..last.start))
        && !are_missed_columns(usage, others, step, copied)
    {
        let like_it = others.iter().rfind(|gap| gap.start + step == last.start);
        let rest = last.start + like_it.map_or(0, length)..last.end;
        let is_missing = !rest.is_empty() && !rounds_up(usage, &rest, step, 8);
        return Vec::from_iter(is_missing.then_some(rest));
    }
    let follows_blocks = usage.indexing == Indexing::ByBlock
        && last.start == usage.blocks * size
        && length(last) > last.start
        && usage.writer.as_ref().is_some_and(|writer| !writer.has_bound(last.end / size));
    if follows_blocks || rounds_up(usage, last, size, 32) {
        gaps.pop();
    }
    gaps
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use warpglass_report::Frame;

    use super::*;
    use crate::Site;
    use crate::memory::{KernelInfo, Writer};

    #[derive(Debug)]
    struct Nameless;

    impl KernelInfo for Nameless {
        fn name(&self) -> String {
            String::new()
        }

        fn device(&self) -> usize {
            0
        }

        fn identity(&self) -> usize {
            0
        }

        fn frames(&self, _: &[usize]) -> Vec<Frame> {
            Vec::new()
        }
    }

    /// The elements that are reported, as starts and ends, of `count` words that a kernel with these
    /// arguments has written in part.
    fn missed(count: u64, told: &[u32], written: impl Fn(u64) -> bool) -> Vec<(u64, u64)> {
        let writer = Writer {
            kernel: Box::new(Nameless),
            site: Site::Unknown,
            grid: [1; 3],
            block: [128, 1, 1],
            arguments: told.iter().flat_map(|number| number.to_le_bytes()).collect(),
            bounds: Arc::default(),
        };
        let usage = Usage { writer: Some(Arc::new(writer)), store_sizes: 4, ..Usage::default() };
        let unwritten: Vec<_> = (0..count).filter(|&index| !written(index)).collect();
        let runs = unwritten.chunk_by(|one, next| one + 1 == *next);
        let gaps = runs.map(|run| 4 * run[0]..4 * run[run.len() - 1] + 4);
        let gaps = gaps.filter_map(|gap| without_padding(&usage, gap)).collect();
        let left = unexplained(&usage, gaps, &(0..4 * count));
        left.into_iter().map(|gap| (gap.start / 4, gap.end / 4)).collect()
    }

    #[test]
    fn any_pitch_is_explained_and_missing_rows_are_not() {
        for (pitch, rows) in (2..20).flat_map(|pitch| (2..7).map(move |rows| (pitch, rows))) {
            for (left, right) in
                (0..pitch).flat_map(|it| (it + 1..=pitch).map(move |end| (it, end)))
            {
                let in_row = |index: u64| (left..right).contains(&(index % pitch));
                assert_eq!(missed(pitch * rows, &[], in_row), [], "{pitch} {rows} {left} {right}");
                let cut = missed(pitch * (rows + 2), &[], |it| in_row(it) && it / pitch < rows);
                assert_eq!(cut.last().map(|gap| gap.1), Some(pitch * (rows + 2)));
                if left == 0 && rows > 2 {
                    assert_eq!(cut, [(pitch * rows, pitch * (rows + 2))]);
                }
            }
        }
    }

    #[test]
    fn missed_ends_borders_and_columns_are_found() {
        assert_eq!(missed(1000, &[1000], |it| it < 896), [(896, 1000)]);
        assert_eq!(missed(1024, &[1024], |it| it < 1023), [(1023, 1024)]);
        assert_eq!(missed(10, &[6], |it| it < 6), [(6, 10)]);
        assert_eq!(missed(100, &[100], |it| (1..99).contains(&it)), [(0, 1), (99, 100)]);
        let inside = |it: u64| (1..9).contains(&(it % 10)) && (1..9).contains(&(it / 10));
        assert_eq!(missed(100, &[10], inside).len(), 9);
        assert_eq!(missed(200, &[100, 2], |it| it % 100 < 96), [(96, 100), (196, 200)]);
    }

    #[test]
    fn what_the_kernel_was_told_and_ragged_rows_are_explained() {
        assert_eq!(missed(200, &[100, 96, 2], |it| it % 100 < 96), []);
        assert_eq!(missed(1024, &[1000], |it| it < 1000), []);
        assert_eq!(missed(32 * 32, &[30, 20], |it| it % 32 < 30 && it / 32 < 20), []);
        assert_eq!(missed(100, &[10], |it| it % 10 <= it / 10), []);
        assert_eq!(missed(100, &[10], |it| it % 10 >= it / 10), []);
    }

    #[test]
    fn padding_is_narrower_than_the_widest_store() {
        let left =
            |store_sizes, gap| without_padding(&Usage { store_sizes, ..Usage::default() }, gap);
        assert_eq!([left(8 | 1, 1..8), left(8 | 4, 12..16), left(16, 4..16)], [None, None, None]);
        assert_eq!([left(4, 12..16), left(16, 16..24)], [Some(12..16), Some(16..24)]);
        let pitched = Usage { pitch: Some(Pitch { width: 400, pitch: 512 }), ..Usage::default() };
        assert_eq!(without_padding(&pitched, 400..512), None);
        assert_eq!(without_padding(&pitched, 400..1024), Some(512..912));
    }
}
