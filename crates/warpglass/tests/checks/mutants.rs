//! A correct program with a barrier, a fence or a wait taken out, or an order relaxed, must get a
//! finding. A wrong result, or a fault that follows from one, does not count.

use std::collections::BTreeMap;

use warpglass::finding::{Finding, Kind};

use crate::correct::PROGRAMS;
use crate::mutation::{Mutant, mutants};
use crate::program::{Program, options};

const SURVIVORS: &str = include_str!("survivors.txt");
const SEEDS: u64 = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    /// By the first run.
    Caught,
    CaughtWithAnotherSeed,
    /// Only as the use of a value that had not been written yet.
    CaughtAsUninitialized,
    /// No run executes the instruction.
    Unreached,
    /// It was not caught, and its results are right. `survivors.txt` must say why.
    Survived,
    /// It was not caught, although it went wrong.
    WentWrongUnseen,
}

fn outcome(program: &Program, mutant: &Mutant) -> Outcome {
    let run = |ptx: &str, seed| program.run_with(ptx, &options(seed, 1).deny_warnings(true));
    let names_the_cause = |finding: &Finding| {
        matches!(finding.kind, Kind::DataRace | Kind::BarrierDivergence | Kind::Deadlock)
    };
    let (mutated, mut symptoms) = (mutant.apply(&program.ptx), Vec::new());
    for seed in 0..SEEDS {
        let findings = run(&mutated, seed);
        if findings.iter().any(names_the_cause) {
            return if seed == 0 { Outcome::Caught } else { Outcome::CaughtWithAnotherSeed };
        }
        symptoms.extend(findings.iter().map(|finding| finding.kind));
    }
    let trapped = mutant.trap(&program.ptx);
    if symptoms.contains(&Kind::Uninitialized) {
        Outcome::CaughtAsUninitialized
    } else if !symptoms.is_empty() {
        Outcome::WentWrongUnseen
    } else if (0..SEEDS).all(|seed| run(&trapped, seed).is_empty()) {
        Outcome::Unreached
    } else {
        Outcome::Survived
    }
}

/// Prints the counts, and fails unless the survivors are just those that `survivors.txt` explains.
fn assert_caught<'a>(programs: impl Iterator<Item = &'a &'a str>) {
    let (mut totals, mut surprises) = (BTreeMap::<Outcome, u32>::new(), String::new());
    for name in programs {
        let program = Program::compile(&format!("correct/{name}"), &[]);
        assert_eq!(program.run(&options(0, 1)), [], "{name} is not silent to begin with");
        let mut explained: Vec<_> =
            SURVIVORS.lines().filter_map(|line| line.strip_prefix(&format!("{name} "))).collect();
        let mut counts = BTreeMap::<Outcome, u32>::new();
        for mutant in mutants(&program.ptx) {
            let outcome = outcome(&program, &mutant);
            *counts.entry(outcome).or_default() += 1;
            *totals.entry(outcome).or_default() += 1;
            match (outcome, explained.iter().position(|line| *line == mutant.name)) {
                (Outcome::Survived, Some(index)) => _ = explained.remove(index),
                (Outcome::Survived | Outcome::WentWrongUnseen, _) => {
                    let chain = mutant.chain.join(" ");
                    surprises += &format!("{outcome:?}: {name} {}\n    {chain}\n", mutant.name);
                }
                _ => {}
            }
        }

        surprises.extend(explained.iter().map(|line| format!("No survivor now: {name} {line}\n")));
        println!("{name:16} {counts:?}");
    }
    println!("{:16} {totals:?}", format!("{} in all", totals.values().sum::<u32>()));
    assert!(totals.contains_key(&Outcome::Caught), "no mutant was made");
    assert!(surprises.is_empty(), "{surprises}");
}

#[test]
fn of_the_small_programs() {
    assert_caught(PROGRAMS.iter().filter(|name| !name.starts_with("cub_")));
}

#[test]
#[ignore = "slow, and its survivors are named by the lines of one version of CUB"]
fn of_every_program() {
    assert_caught(PROGRAMS.iter());
}
