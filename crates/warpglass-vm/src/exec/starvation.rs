//! Tells when threads wait for an mbarrier that nobody is left to complete.
//!
//! Libraries read the clock while they wait, so their state never repeats. Instead, this watches for rounds in which
//! no mbarrier changes and every thread ends at some barrier. The clock then races, for the sake of timeouts.

use super::Run;
use super::block::Block;
use crate::lower::{Action, MbarrierStep};

/// How many tests by warps must fail in a row. Those that also write may be doing other work, and get longer.
const TESTS: u64 = 1 << 13;
const TESTS_WHILE_WRITING: u64 = 1 << 20;
/// The clock's step doubles this often, to a quarter of an hour.
const DOUBLINGS: u32 = 40;

#[derive(Default)]
pub(super) struct Starvation {
    rounds: u32,
    tests: u64,
    writes: bool,
}

/// How many groups are testing an mbarrier, if all others are at other barriers.
fn tests(run: &Run<'_>, blocks: &[Box<Block>]) -> Option<u64> {
    let groups = blocks.iter().flat_map(|block| &block.warps).flat_map(|warp| warp.groups());
    let test = |pc: usize| match &run.program.ops[pc].action {
        Action::Mbarrier(mbarrier) if matches!(mbarrier.step, MbarrierStep::Test { .. }) => Some(1),
        Action::Barrier(..) | Action::Collective(_) | Action::Meet(_) => Some(0),
        _ => None,
    };
    groups.map(|group| test(group.pc)).sum()
}

impl Starvation {
    /// Says whether this was such a round. One that has brought `news` is not.
    pub fn after_round(
        &mut self,
        run: &Run<'_>,
        blocks: &mut [Box<Block>],
        news: bool,
        wrote: bool,
    ) -> bool {
        let Some(failed @ 1..) = (!news).then(|| tests(run, blocks)).flatten() else {
            *self = Self::default();
            return false;
        };
        (self.rounds, self.tests) = (self.rounds + 1, self.tests + failed);
        // The first may have had the last work before the wait.
        self.writes |= wrote && self.rounds > 1;
        for block in blocks {
            block.common.clock = block.common.clock.wrapping_add(1 << self.rounds.min(DOUBLINGS));
        }
        true
    }

    pub fn is_final(&self) -> bool {
        self.rounds > DOUBLINGS
            && self.tests > if self.writes { TESTS_WHILE_WRITING } else { TESTS }
    }
}
