//! Questions about the control flow of a linked program, which the advice in findings depends on.
//!
//! They rely on the layout: a jump goes forward unless it closes a loop, and a loop is contiguous.

use std::ops::RangeInclusive;

use super::Program;

impl Program {
    /// Each jump, as its own index and its target's.
    fn jumps(&self) -> impl Iterator<Item = (usize, usize)> {
        let ops = self.ops.iter().enumerate();
        ops.flat_map(|(from, op)| op.action.targets().iter().map(move |&to| (from, to)))
    }

    /// The innermost loop that has both operations.
    pub fn loop_around(&self, one: usize, other: usize) -> Option<RangeInclusive<usize>> {
        let around =
            self.jumps().filter(|&(from, to)| to <= one.min(other) && from >= one.max(other));
        around.min_by_key(|&(from, to)| from - to).map(|(from, to)| to..=from)
    }

    /// The operations from `start` on that a thread can come to from there, before it leaves the function.
    pub fn reachable_from(&self, start: usize) -> impl Iterator<Item = usize> {
        let mut reached = vec![false; self.ops.len() + 1];
        reached[start] = true;
        (start..self.ops.len()).filter(move |&at| {
            let op = &self.ops[at];
            if reached[at] {
                reached[at + 1] |= op.guard.is_some() || !op.action.diverts();
                for &to in op.action.targets() {
                    // A jump back leads to wherever its loop is left.
                    let jumps = self.ops[to.min(at)..=at].iter().flat_map(|op| op.action.targets());
                    jumps.filter(|&&to| to > at).for_each(|&to| reached[to] = true);
                }
            }
            reached[at]
        })
    }

    /// Whether a branch lets threads pass over `first` and still come to `second`, which is later.
    pub fn can_skip(&self, first: usize, second: usize) -> bool {
        self.jumps().any(|(from, to)| from < first && (first + 1..=second).contains(&to))
    }

    /// Whether a thread that goes from the start of `path` to its end always runs `op`, which is on the way.
    pub fn always_runs(&self, op: usize, path: &RangeInclusive<usize>) -> bool {
        let passes_over = |(from, to)| {
            (*path.start()..op).contains(&from) && (op + 1..=*path.end()).contains(&to)
        };
        self.ops[op].guard.is_none() && !self.jumps().any(passes_over)
    }

    /// Whether a branch after `first` lets threads pass over `second`, which is later.
    pub fn can_leave_before(&self, first: usize, second: usize) -> bool {
        self.jumps().any(|(from, to)| (first..second).contains(&from) && to > second)
    }
}
