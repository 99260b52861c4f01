//! Gives a value to each register that could be read before it is written.
//!
//! A run then never depends on what an earlier block left behind, and a register that is written once is written
//! before each of its reads, which the other passes rely on.
//!
//! One that the user's own lines read is a variable with no initial value, as in `float sum; sum += x`. It starts
//! as garbage, which the check of uninitialised values follows. Libraries compute with such registers on purpose
//! and discard the results, so theirs start at zero.

use rustc_hash::FxHashMap;
use warpglass_ptx as ptx;
use warpglass_report::sources::in_toolkit;

use super::liveness::intervals;
use super::{Action, BasicBlock, Instruction, Routine, Value};
use crate::isa::ones;

/// Large and finite in every type, as the garbage in memory is.
const GARBAGE: u32 = 0x6b6d_6e67;

/// `source` has the routine's PTX.
pub(super) fn define_everything(
    blocks: &mut [BasicBlock],
    routine: &Routine,
    module: &ptx::Module,
    source: &[ptx::Instruction],
) {
    let intervals = (0..).zip(intervals(blocks, &routine.temporary));
    let undefined = intervals.filter(|(_, interval)| interval.is_some_and(|it| it.undefined));
    let undefined: Vec<u32> = undefined.map(|(register, _)| register).collect();

    let mut known_files = FxHashMap::default();
    // Safe Rust has no such variables.
    let mut is_users = |file: u32| {
        let is_users = |path: &String| !in_toolkit(path) && !path.ends_with(".rs");
        *known_files.entry(file).or_insert_with(|| module.files.get(&file).is_some_and(is_users))
    };
    let mut first_reads = FxHashMap::default();
    for instruction in blocks.iter().flat_map(|block| &block.code) {
        for register in instruction.reads().filter(|it| undefined.binary_search(it).is_ok()) {
            let location = source.get(instruction.origin).and_then(|it| it.location);
            if location.is_some() && module.inline_chain(location).all(|at| is_users(at.file)) {
                first_reads.entry(register).or_insert(instruction.origin);
            }
        }
    }

    let define = |register: u32| {
        let bits = routine.declared_bits.get(register as usize).filter(|&&bits| bits >= 8);
        let (action, word, origin) = match bits.zip(first_reads.get(&register)) {
            Some((&bits, &origin)) => {
                (Action::Undefined, GARBAGE & ones(bits.into()) as u32, origin)
            }
            None => (Action::Move, 0, 0),
        };
        Instruction::new(action, vec![register], vec![Value::word(word)], origin)
    };
    blocks[0].code.splice(1..1, undefined.into_iter().map(define));
}
