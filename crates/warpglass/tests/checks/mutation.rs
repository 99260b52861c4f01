//! Takes one piece of synchronisation out of a module's PTX.

use warpglass_ptx as ptx;

/// One place in the source, as one chain of inlined calls reaches it. Unrolling may have made
/// several instructions of it, and all of them change together.
pub struct Mutant {
    /// The kernel, the instruction and its place; then `#2` and so on for further chains to it.
    pub name: String,
    /// The place, then the calls that lead to it.
    pub chain: Vec<String>,
    mnemonic: String,
    change: Change,
    lines: Vec<usize>,
}

enum Change {
    Remove,
    /// A test of an mbarrier is true at once.
    Succeed,
    RelaxTo(String),
}

/// A barrier that counts or only arrives is left alone, as the program cannot run without its
/// result or its arrival. So are the proxy fences that the checks do not heed.
fn change_for(mnemonic: &str) -> Option<Change> {
    let parts: Vec<_> = mnemonic.split('.').collect();
    let is_order = |part: &str| ["acquire", "release", "acq_rel"].contains(&part);
    match parts[..] {
        ["bar" | "barrier", ..] if parts.contains(&"sync") => Some(Change::Remove),
        ["fence", "proxy", "async"] | ["fence", "mbarrier_init", ..] => None,
        ["membar" | "fence", ..]
        | ["cp", "async", "wait_group" | "wait_all"]
        | ["cp", "async", "bulk", "wait_group", ..]
        | ["barrier", "cluster", "wait", ..] => Some(Change::Remove),
        ["mbarrier", "test_wait" | "try_wait", ..] => Some(Change::Succeed),
        _ if parts.iter().any(|part| is_order(part)) => {
            let relaxed = parts.iter().map(|&part| if is_order(part) { "relaxed" } else { part });
            Some(Change::RelaxTo(relaxed.collect::<Vec<_>>().join(".")))
        }
        _ => None,
    }
}

/// `_Z5sweepPi` is `sweep`.
fn plain_name(symbol: &str) -> &str {
    let name = symbol.trim_start_matches("_Z");
    let digits = name.bytes().take_while(u8::is_ascii_digit).count();
    name[..digits].parse().map_or(symbol, |length: usize| &name[digits..][..length])
}

pub fn mutants(text: &str) -> Vec<Mutant> {
    let module = ptx::parse(text).unwrap();
    let place = |at: &ptx::Location| {
        format!("{}:{}", module.files[&at.file].rsplit('/').next().unwrap(), at.line)
    };
    let mut found = Vec::<Mutant>::new();
    for function in &module.functions {
        for instruction in function.body.iter().flat_map(|body| &body.instructions) {
            let (mnemonic, line) =
                (instruction.mnemonic.to_string(), instruction.line as usize - 1);
            let Some(change) = change_for(&mnemonic) else { continue };
            let chain: Vec<_> = module.inline_chain(instruction.location).map(place).collect();
            let name = format!("{} {mnemonic} {}", plain_name(&function.name), chain[0]);
            match found.iter_mut().find(|other| other.name == name && other.chain == chain) {
                Some(same) => same.lines.push(line),
                None => found.push(Mutant { name, chain, mnemonic, change, lines: vec![line] }),
            }
        }
    }
    found.sort_by(|a, b| (&a.name, &a.chain).cmp(&(&b.name, &b.chain)));
    for namesakes in found.chunk_by_mut(|a, b| a.name == b.name) {
        for (number, mutant) in (1..).zip(namesakes).skip(1) {
            mutant.name += &format!(" #{number}");
        }
    }
    found
}

impl Mutant {
    pub fn apply(&self, text: &str) -> String {
        self.rewrite(text, |before, operands| match &self.change {
            Change::RelaxTo(relaxed) => format!("{before}{relaxed}{operands};"),
            Change::Succeed => {
                format!("{before}mov.pred {}, 1;", operands.split(',').next().unwrap())
            }
            Change::Remove => before.split('@').next().unwrap().to_owned(),
        })
    }

    /// With a trap in its place, to learn whether a run gets there.
    pub fn trap(&self, text: &str) -> String {
        self.rewrite(text, |before, _| format!("{before}trap;"))
    }

    /// `new` gets what comes before the mnemonic, which may be a guard, and the operands.
    fn rewrite(&self, text: &str, new: impl Fn(&str, &str) -> String) -> String {
        let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
        for &index in &self.lines {
            let (before, after) = lines[index].split_once(&self.mnemonic).unwrap();
            let (operands, rest) = after.split_once(';').unwrap();
            lines[index] = new(before, operands) + rest;
        }
        lines.join("\n")
    }
}
