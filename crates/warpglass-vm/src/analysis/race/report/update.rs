//! Recognises a store that updates what its thread has just loaded, as `n[0] += 1` does, and names the atomic
//! that does the same. It reads the PTX, and only chooses the words of a finding.

use warpglass_ptx::{Instruction, Operand};
use warpglass_report::Term;

/// How many instructions a value is followed back through.
const MAX_STEPS: usize = 256;

/// A store, and the load of the same address that it depends on.
pub(super) struct Update {
    /// The index of the load's instruction.
    pub load: usize,
    pub atomic: Term,
    /// Whether each thread that loads also stores, unless the value tells it not to.
    pub always_stores: bool,
}

impl Update {
    /// The update that the last instruction ends, if any.
    pub fn ending(code: &[Instruction]) -> Option<Self> {
        let (store, before) = code.split_last().filter(|(last, _)| opcode(last) == "st")?;
        let [address, value, ..] = &store.operands[..] else { return None };
        let mut search = Search { code, address, steps: 0 };
        let branches = |from: usize| (from..code.len()).filter(|&at| is_conditional(&code[at]));
        if let Some((load, atomic)) = search.computed_from_load(value, before.len()) {
            let atomic = atomic.unwrap_or(Term::AtomicExchange);
            return Some(Self { load, atomic, always_stores: branches(load + 1).next().is_none() });
        }
        let branch = branches(0).next_back()?;
        let (load, atomic) = search.tested_before(branch, value)?;
        Some(Self { load, atomic, always_stores: branches(load + 1).count() == 1 })
    }
}

fn opcode(instruction: &Instruction) -> &str {
    instruction.mnemonic.split('.').next().unwrap_or_default()
}

fn is_conditional(instruction: &Instruction) -> bool {
    instruction.guard.is_some() && matches!(opcode(instruction), "bra" | "st")
}

fn registers(operand: &Operand) -> Vec<usize> {
    match operand {
        Operand::Register(register) | Operand::Not(register) => vec![*register],
        Operand::Vector(parts) => parts.iter().flat_map(registers).collect(),
        _ => Vec::new(),
    }
}

/// The atomic for a minimum or a maximum of an instruction's type.
fn extreme(instruction: &Instruction, is_max: bool) -> Term {
    let ty = instruction.mnemonic.rsplit('.').next().unwrap_or_default();
    match (is_max, ty.contains('f')) {
        (true, false) => Term::AtomicMax,
        (false, false) => Term::AtomicMin,
        (true, true) => Term::AtomicFloatMax,
        (false, true) => Term::AtomicFloatMin,
    }
}

/// The atomic that does to memory what an instruction does to one of its operands. `None` if it only moves it.
fn atomic_for(instruction: &Instruction, operand: usize) -> Option<Term> {
    Some(match (opcode(instruction), operand) {
        ("mov" | "cvt", _) => return None,
        // How the compiler doubles a value.
        ("add", _) if instruction.operands.get(1) == instruction.operands.get(2) => {
            Term::CompareAndSwapLoop
        }
        ("add", _) | ("sub", 1) | ("fma" | "mad", 3) => Term::AtomicAdd,
        (name @ ("min" | "max"), _) => extreme(instruction, name == "max"),
        ("and", _) => Term::AtomicAnd,
        ("or", _) => Term::AtomicOr,
        ("xor", _) => Term::AtomicXor,
        _ => Term::CompareAndSwapLoop,
    })
}

/// A search back from a store for a load of its address.
struct Search<'a> {
    code: &'a [Instruction],
    address: &'a Operand,
    steps: usize,
}

impl Search<'_> {
    /// The last instruction before `end` that writes a register.
    fn definition(&self, register: usize, end: usize) -> Option<usize> {
        let writes = |it: &Instruction| {
            it.operands.first().is_some_and(|first| registers(first).contains(&register))
        };
        self.code[..end].iter().rposition(writes)
    }

    /// The load that an operand of the instruction at `user` comes from, and the atomic for what has been done to it.
    fn computed_from_load(
        &mut self,
        operand: &Operand,
        user: usize,
    ) -> Option<(usize, Option<Term>)> {
        registers(operand).into_iter().find_map(|register| {
            self.steps += 1;
            let at = (self.steps < MAX_STEPS).then(|| self.definition(register, user))??;
            let instruction = &self.code[at];
            if opcode(instruction) == "ld" {
                return (instruction.operands.get(1) == Some(self.address)).then_some((at, None));
            }
            instruction.operands.iter().enumerate().skip(1).find_map(|(index, source)| {
                let (load, so_far) = self.computed_from_load(source, at)?;
                let atomic = match (so_far, atomic_for(instruction, index)) {
                    (Some(one), Some(other)) if one != other => Some(Term::CompareAndSwapLoop),
                    (one, other) => one.or(other),
                };
                Some((load, atomic))
            })
        })
    }

    /// The load that a branch round the store compares with the stored value or with a constant, as in
    /// `if (x > *most) *most = x`, and the atomic for that.
    fn tested_before(&mut self, branch: usize, stored: &Operand) -> Option<(usize, Term)> {
        let guard = self.code[branch].guard?;
        let at = self.definition(guard.register, branch)?;
        let test = Some(&self.code[at]).filter(|it| opcode(it) == "setp")?;
        let [_, left, right] = &test.operands[..] else { return None };
        let stores_if_true = (opcode(&self.code[branch]) == "st") != guard.negated;
        [(left, right, true), (right, left, false)].into_iter().find_map(|(old, other, is_left)| {
            let (load, None) = self.computed_from_load(old, at)? else { return None };
            let is_less = match test.mnemonic.split('.').nth(1)? {
                "lt" | "le" | "ltu" | "leu" | "lo" | "ls" => true,
                "gt" | "ge" | "gtu" | "geu" | "hi" | "hs" => false,
                _ => {
                    let is_constant = matches!(other, Operand::Literal(_));
                    return is_constant.then_some((load, Term::CompareAndSwap));
                }
            };
            let stores_if_old_is_less = (is_less == is_left) == stores_if_true;
            (other == stored).then(|| (load, extreme(test, stores_if_old_is_less)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_update_gets_the_atomic_that_does_the_same() {
        let skip = "@p bra done; mov.b32 new, x;";
        for (code, expected) in [
            ("add.s32 y, old, 1; sub.s32 new, y, x;", Some((Term::AtomicAdd, true))),
            ("add.f32 new, old, old;", Some((Term::CompareAndSwapLoop, true))),
            ("sub.s32 new, x, old;", Some((Term::CompareAndSwapLoop, true))),
            ("fma.rn.f32 new, x, y, old;", Some((Term::AtomicAdd, true))),
            ("fma.rn.f32 new, old, y, x;", Some((Term::CompareAndSwapLoop, true))),
            ("and.b32 y, old, 15; or.b32 new, y, 32;", Some((Term::CompareAndSwapLoop, true))),
            ("max.f32 new, x, old;", Some((Term::AtomicFloatMax, true))),
            ("@p bra done; or.b32 new, old, 1;", Some((Term::AtomicOr, false))),
            ("setp.ge.s32 p, old, new; @p bra done;", Some((Term::AtomicMax, true))),
            ("setp.lt.s32 p, new, old; @!p bra done;", Some((Term::AtomicMin, true))),
            (&format!("setp.ne.s32 p, old, 0; {skip}"), Some((Term::CompareAndSwap, true))),
            (&format!("setp.ne.s32 p, old, y; {skip}"), None),
            ("ld.global.b32 y, [at+4]; add.s32 new, y, 1;", None),
        ] {
            let module = warpglass_ptx::parse(&format!(
                ".version 8.0 .target sm_90 .address_size 64
                 .entry k() {{
                     .reg .b64 at; .reg .b32 old, new, x, y; .reg .pred p;
                     ld.global.b32 old, [at]; {code} st.global.b32 [at], new;
                 done:
                 }}"
            ))
            .unwrap();
            let found = Update::ending(&module.functions[0].body.as_ref().unwrap().instructions);
            assert_eq!(found.map(|it| (it.atomic, it.always_stores)), expected, "{code}");
        }
    }
}
