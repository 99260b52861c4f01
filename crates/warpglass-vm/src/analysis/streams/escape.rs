//! Work that escapes a stream capture: it goes to another stream meanwhile, so it runs once and is not in
//! the graph. Programs also do that on purpose, so it is reported only if it shares data with a node, or
//! the graph is left empty.

use std::cell::RefCell;
use std::ops::Range;

use super::range_map::RangeMap;
use super::{AccessKind, RaceSide, StreamChecker, describe};
use crate::Finding;
use crate::memory::Heap;

/// How many ranges one recording keeps.
const MAX_RANGES: usize = 1 << 12;

thread_local! {
    // A pointer has no destructor, so this still works in a program's exit handlers.
    static RECORDING: std::cell::Cell<*const RefCell<Accesses>> = const { std::cell::Cell::new(std::ptr::null()) };
}

/// The bytes that some work has read and written.
#[derive(Default)]
pub struct Accesses {
    /// The reads, then the writes.
    ranges: [RangeMap<RaceSide>; 2],
    count: usize,
}

impl Accesses {
    /// Runs `submit`, and records the accesses of the work that this thread runs meanwhile. Work that has to
    /// wait its turn is left out.
    pub fn record<T>(submit: impl FnOnce() -> T) -> (T, Self) {
        struct Restore(*const RefCell<Accesses>);
        impl Drop for Restore {
            fn drop(&mut self) {
                RECORDING.set(self.0);
            }
        }
        let accesses = RefCell::default();
        let outer = Restore(RECORDING.replace(&raw const accesses));
        let result = submit();
        drop(outer);
        (result, accesses.into_inner())
    }

    /// Whether no access was recorded.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// The warning for when this work has escaped a capture that holds nothing else.
    pub fn left_graph_empty(&self) -> Option<Finding> {
        let (_, side) = self.ranges[1].within(0..u64::MAX).next()?;
        Some(describe::escape(side, None))
    }

    /// One of these accesses, one of `other`'s that it conflicts with, and their bytes.
    fn conflict<'a>(&'a self, other: &'a Self) -> Option<(&'a RaceSide, &'a RaceSide, Range<u64>)> {
        [(0, 1), (1, 0), (1, 1)].into_iter().find_map(|(own, theirs)| {
            self.ranges[own].within(0..u64::MAX).find_map(|(bytes, side)| {
                other.ranges[theirs].within(bytes).next().map(|(bytes, other)| (side, other, bytes))
            })
        })
    }
}

pub(super) fn is_recording() -> bool {
    !RECORDING.get().is_null()
}

/// Adds to this thread's recording, if it is making one.
pub(super) fn record(sides: impl Iterator<Item = (Range<u64>, RaceSide)>) {
    // SAFETY: `Accesses::record` takes the pointer away before what it points to goes.
    let Some(accesses) = (unsafe { RECORDING.get().as_ref() }) else { return };
    let accesses = &mut *accesses.borrow_mut();
    let is_use = |side: &RaceSide| !matches!(side.kind, AccessKind::Allocate | AccessKind::Free);
    for (bytes, side) in sides.filter(|(_, side)| is_use(side)).take(MAX_RANGES - accesses.count) {
        accesses.count += 1;
        accesses.ranges[usize::from(side.kind.writes())].insert(bytes, side);
    }
}

impl StreamChecker {
    /// Warns if work that escaped a capture shares data with one of its nodes. Returns whether it does.
    pub fn check_escape(&mut self, heap: &Heap, escaped: &Accesses, node: &Accesses) -> bool {
        let Some((escaped, node, bytes)) = escaped.conflict(node) else { return false };
        let Some((allocation, _)) = heap.find(bytes.start) else { return false };
        self.found.push(describe::escape(escaped, Some((node, allocation))));
        true
    }
}
