//! Instructions that wait for other lanes of their warp.
//!
//! A lane goes on once every lane that its mask names, and that has not exited, waits at an
//! instruction of the same name. It need not be the same instruction, or in the same function.

use super::interpret::Machine;
use super::warp::Group;
use crate::lower::{Action, Collective};
use crate::simd::{Level, Registers, Row, lanes_where};

impl Machine<'_> {
    /// Returns the lanes that have to wait.
    #[inline(always)]
    pub fn collective(
        &mut self,
        level: impl Level,
        here: Group,
        collective: &Collective,
        registers: Registers<'_>,
    ) -> u32 {
        let (members, elsewhere) = (registers.get(0), self.warp.live & !here.mask);
        if self.block.faulted
            || level.nonzero(&Row::from_fn(|lane| members.0[lane] & elsewhere)) & here.mask != 0
        {
            self.warp.at_collective.push(here);
            self.complete_collectives();
            return here.mask;
        }
        let (operands, results) = (registers.operands(), registers.results());
        if results > 0 {
            let (inputs, outputs) = self.worker.scratch(operands, results);
            for (operand, row) in inputs.iter_mut().enumerate() {
                *row = registers.get(operand);
            }
            (collective.exchange)(inputs, outputs, here.mask);
            for (result, row) in outputs.iter().enumerate() {
                registers.set(result, row, here.mask);
            }
        }
        0
    }

    /// Runs every waiting instruction whose lanes have all come.
    #[inline(never)]
    pub fn complete_collectives(&mut self) {
        if self.block.faulted {
            return;
        }
        let mut waiting = std::mem::take(&mut self.warp.at_collective);
        let program = self.run.program;
        let collective = |group: &Group| match &program.ops[group.pc].action {
            Action::Collective(collective) => Some(&**collective),
            _ => None,
        };
        for index in 0..waiting.len() {
            let Some(wanted) = collective(&waiting[index]) else { continue };
            let alike = |group: &&mut Group| {
                collective(group).is_some_and(|other| other.name == wanted.name)
            };
            self.complete(wanted, waiting.iter_mut().filter(alike).collect());
        }
        waiting.retain(|group| group.mask != 0);
        self.warp.at_collective = waiting;
    }

    /// Lets go those lanes of `groups` that can, and takes them out of their groups.
    fn complete(&mut self, collective: &Collective, mut groups: Vec<&mut Group>) {
        // The steps of one instruction share its name, but not its shape.
        let shape = |machine: &Self, group: &Group| {
            (machine.op(*group).slots.operands.len(), machine.op(*group).slots.results.len())
        };
        let Some((operands, results)) =
            groups.iter().filter(|group| group.mask != 0).map(|group| shape(self, group)).min()
        else {
            return;
        };
        groups.retain(|group| shape(self, group) == (operands, results));

        let (mut inputs, mut outputs) =
            (vec![Row::default(); operands], vec![Row::default(); results]);
        let mut complete = 0;
        for group in &groups {
            let registers = self.registers(**group);
            inputs
                .iter_mut()
                .enumerate()
                .for_each(|(operand, row)| *row = registers.get(operand).or_else(group.mask, row));
            complete |= group.mask;
        }
        // A lane that still waits holds back those that name it.
        loop {
            let satisfied =
                lanes_where(complete, |lane| inputs[0].0[lane] & self.warp.live & !complete == 0);
            if std::mem::replace(&mut complete, satisfied) == satisfied {
                break;
            }
        }
        if complete == 0 {
            return;
        }
        (collective.exchange)(&inputs, &mut outputs, complete);
        for group in groups {
            let (registers, leaving) = (self.registers(*group), group.with(group.mask & complete));
            outputs
                .iter()
                .enumerate()
                .for_each(|(result, row)| registers.set(result, row, leaving.mask));
            self.warp.schedule(leaving.advanced());
            group.mask &= !complete;
        }
    }
}
