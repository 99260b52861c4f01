//! Says where in the source barriers must go, to separate all the races on a pair of lines.

use std::ops::Range;

use warpglass_report::{Advice, Term, advice};

use super::{Race, Reach, Reporter};
use crate::lower::{Action, Barrier, CollectiveRole};

impl Reporter<'_> {
    /// The lines of two operations in the innermost function that leads to both. `None` if no such is known.
    pub(super) fn lines(&self, ops: [usize; 2]) -> Option<[u32; 2]> {
        let [one, other] = ops.map(|op| self.frames(op));
        let pairs = || one.iter().rev().zip(other.iter().rev());
        let (one, other) =
            pairs().find(|(one, other)| one.line != other.line).or(pairs().next_back())?;
        let [function, other_function] = ops.map(|op| self.run.program.origins[op].0);
        (function == other_function && one.file == other.file).then_some([one.line, other.line])
    }

    /// The line of an operation, where code can be put between it and another.
    pub(super) fn line_towards(&self, op: usize, other: usize) -> u32 {
        let outermost = || self.frames(op).last().map_or(0, |frame| frame.line);
        self.lines([op, other]).map_or_else(outermost, |[line, _]| line)
    }

    /// "between lines 3 and 5", or what can be said in its place.
    pub(super) fn between(&self, ops: [usize; 2]) -> String {
        match self.lines(ops) {
            Some([one, other]) if one != other => {
                format!("between lines {} and {}", one.min(other), one.max(other))
            }
            _ => "between the two".to_owned(),
        }
    }

    /// Whether any of these operations makes all the threads of a warp, or of a block, wait for one another.
    pub(super) fn has_barrier(&self, ops: Range<usize>, reach: Reach) -> bool {
        ops.map(|op| self.op(op)).any(|op| match &op.action {
            Action::Barrier(barrier, _) => {
                *barrier != Barrier::Arrive && op.plain_barrier.is_some()
            }
            Action::Collective(call) => call.role == CollectiveRole::Sync && reach <= Reach::Warp,
            _ => false,
        })
    }

    /// Whether a thread that is at `from` can come to `to` in a loop's next round, with no barrier on the way.
    /// The loop may be unrolled.
    pub(super) fn comes_round(&self, from: usize, to: usize, reach: Reach) -> bool {
        let program = self.run.program;
        let rolled = program.loop_around(from, to).is_some_and(|body| {
            !self.has_barrier(from..*body.end(), reach)
                && !self.has_barrier(*body.start()..to, reach)
        });
        let mut later = program.reachable_from(from).skip(1);
        rolled
            || later
                .find(|&op| self.is_copy_of(op, to))
                .is_some_and(|copy| !self.has_barrier(from..copy, reach))
    }

    /// Whether two operations are on different sides of a branch.
    pub(super) fn exclude_each_other(&self, [one, other]: [usize; 2]) -> bool {
        let leads =
            |from, to| self.run.program.reachable_from(from).any(|op| self.is_copy_of(op, to));
        !leads(one, other) && !leads(other, one)
    }

    /// Whether only some of the threads that run one of two operations may run the other.
    pub(super) fn crosses_branch(&self, first: usize, second: usize) -> bool {
        let program = self.run.program;
        program.can_skip(first, second)
            || program.can_leave_before(first, second)
            || [first, second].iter().any(|&op| self.op(op).guard.is_some())
    }

    /// The threads that a barrier for these races must hold. A warp's is of no use on a line that also races with
    /// other warps.
    pub(super) fn widest_reach(&self, group: &[&Race]) -> Reach {
        let own = group.iter().map(|race| self.reach(race)).max().unwrap_or(Reach::Thread);
        let shares_line = |race: &&Race| {
            let ops = self.ops(group[0]);
            self.ops(race).iter().any(|&one| ops.iter().any(|&other| self.is_copy_of(one, other)))
        };
        let mut others = self.races.iter().filter(|race| self.reach(race) == Reach::Block);
        if own == Reach::Warp && others.any(shares_line) { Reach::Block } else { own }
    }

    /// Where to add barriers for the threads of one block. It starts with a verb.
    pub(super) fn add_barriers(&self, group: &[&Race], reach: Reach) -> Advice {
        let barrier = if reach <= Reach::Warp { Term::WarpBarrier } else { Term::BlockBarrier };
        let ops = self.ops(group[0]);
        let Some(lines) = self.lines(ops) else {
            return advice!["add ", barrier, " between the two"];
        };
        let (upper, lower) = (lines[0].min(lines[1]), lines[0].max(lines[1]));
        if upper == lower {
            return self.add_barriers_within(group, upper, barrier, reach);
        }
        let [top, bottom] = if lines[0] < lines[1] { ops } else { [ops[1], ops[0]] };
        // The compiler also makes two sides of code that has none in the source.
        if self.exclude_each_other(ops) {
            return advice![
                "add ",
                barrier,
                format!(
                    " between lines {upper} and {lower}, where every thread reaches it. If they are on \
                     different sides of a branch, split that in two"
                ),
            ];
        }
        let program = self.run.program;
        // In an unrolled loop, the race may be between copies from different rounds.
        let pair = match top < bottom {
            true => Some((top, bottom)),
            false => program
                .reachable_from(top)
                .find(|&op| self.is_copy_of(op, bottom))
                .map(|it| (top, it)),
        };
        let is_unrolled = pair.is_some() || (0..bottom).any(|op| self.is_copy_of(op, top));
        let end_of_round = || {
            let copy = program.reachable_from(bottom).find(|&op| self.is_copy_of(op, top));
            copy.or(program.loop_around(top, bottom).map(|body| *body.end()))
        };
        // With a barrier on the way down, any on the way round has been passed over.
        let is_safe_down = pair.is_some_and(|(top, bottom)| {
            (top..bottom).any(|op| {
                self.has_barrier(op..op + 1, reach) && program.always_runs(op, &(top..=bottom))
            })
        });
        let goes_round = (top > bottom && is_unrolled)
            || self.comes_round(bottom, top, reach)
            || (is_safe_down && end_of_round().is_some());
        let goes_down =
            !goes_round || pair.is_some_and(|(top, bottom)| !self.has_barrier(top..bottom, reach));
        let from = match self.op(top).action {
            Action::Copy(_) => format!("after the wait for the copy and before line {lower}"),
            _ => format!("between lines {upper} and {lower}"),
        };
        let round = format!("after line {lower}, before the next round of the loop");
        let is_conditional = pair.is_some_and(|(top, bottom)| self.crosses_branch(top, bottom))
            || (goes_round && end_of_round().is_some_and(|end| program.can_skip(bottom, end)));
        let care = if is_conditional { ", where every thread reaches it" } else { "" };
        let hands_over = self.write_and_read(group[0]) == Some([top, bottom]);
        let place = match (goes_down, goes_round) {
            // As in a compare and swap, where only the rounds race and a barrier in the branch would do harm.
            (true, true) if is_conditional && !hands_over => {
                format!("{round}{care}. If they race within one round, add another {from}")
            }
            (true, true) => format!("{from}, and again {round}{care}"),
            (true, false) => format!("{from}{care}"),
            (false, _) => format!("{round}{care}"),
        };
        advice!["add ", barrier, format!(" {place}")]
    }

    /// The same, if both sides are on one line.
    fn add_barriers_within(
        &self,
        group: &[&Race],
        line: u32,
        barrier: Term,
        reach: Reach,
    ) -> Advice {
        let module = &self.run.kernel.module.0.ptx;
        let own_line = |op| Some(module.locations[self.ptx_up_to(op).last()?.location?].line);
        let in_statement = |ops: &[usize; 2]| ops.iter().all(|&op| own_line(op) == Some(line));
        let mut pairs = group.iter().filter_map(|race| self.write_and_read(race));
        let Some([write, read]) = pairs.find(in_statement) else {
            return advice!["add ", barrier, " between the two"];
        };
        let split = format!("have line {line} read into a variable, and add ");
        if !self.comes_round(write, read, reach) {
            return advice![split, barrier, " before it writes"];
        }
        advice![
            "add ",
            barrier,
            format!(
                " after line {line}, before the next round of the loop, where every thread reaches it. \
                 If one thread reads what another writes in the same round, also {split}"
            ),
            barrier,
            " before it writes",
        ]
    }
}
