//! Removes the moves and dead code that decoding into words leaves behind.

use super::{Action, BasicBlock, Value};

/// How often each register is written and read.
pub(super) struct Counts {
    pub writes: Vec<u32>,
    pub reads: Vec<u32>,
}

impl Counts {
    pub fn new(blocks: &[BasicBlock], registers: usize) -> Self {
        let mut counts = Self { writes: vec![0; registers], reads: vec![0; registers] };
        for instruction in blocks.iter().flat_map(|block| &block.code) {
            instruction.results.iter().for_each(|&register| counts.writes[register as usize] += 1);
            instruction.reads().for_each(|register| counts.reads[register as usize] += 1);
        }
        counts
    }

    /// Whether a value is the same wherever it is read after a given read of it.
    pub fn is_fixed(&self, value: Value) -> bool {
        value.register().is_none_or(|register| self.writes[register as usize] == 1)
    }
}

/// Makes the readers of a copy read the original.
pub(super) fn forward_copies(blocks: &mut [BasicBlock], registers: usize) {
    let counts = Counts::new(blocks, registers);
    let mut originals = vec![None; registers];
    // The layout puts a register's only write before its reads, so one pass follows chains.
    for instruction in blocks.iter_mut().flat_map(|block| &mut block.code) {
        for value in instruction
            .operands
            .iter_mut()
            .chain(instruction.guard.as_mut().map(|(value, _)| value))
        {
            *value = value
                .register()
                .and_then(|register| originals[register as usize])
                .unwrap_or(*value);
        }
        if let (Action::Move, None, &[copy], &[original]) = (
            &instruction.action,
            instruction.guard,
            &instruction.results[..],
            &instruction.operands[..],
        ) && counts.is_fixed(Value::Register(copy))
            && counts.is_fixed(original)
        {
            originals[copy as usize] = Some(original);
        }
    }
}

/// Makes an instruction write straight to the register that its result is at once moved to.
pub(super) fn absorb_moves(blocks: &mut [BasicBlock], registers: usize) {
    let counts = Counts::new(blocks, registers);
    for block in blocks {
        block.code.dedup_by(|copy, before| {
            let absorbs = matches!(copy.action, Action::Move)
                && before.action.is_pure()
                && before.guard.is_none()
                && matches!(before.results[..], [result] if copy.operands == [Value::Register(result)] && counts.reads[result as usize] == 1);
            if absorbs {
                (before.results[0], before.guard) = (copy.results[0], copy.guard);
            }
            absorbs
        });
    }
}

pub(super) fn remove_dead_code(blocks: &mut [BasicBlock], registers: usize) {
    let mut reads = Counts::new(blocks, registers).reads;
    for block in blocks.iter_mut().rev() {
        block.code.reverse();
        block.code.retain(|instruction| {
            let dead = instruction.action.is_pure()
                && instruction.results.iter().all(|&register| reads[register as usize] == 0);
            if dead {
                instruction.reads().for_each(|register| reads[register as usize] -= 1);
            }
            !dead
        });
        block.code.reverse();
    }
}
