//! Random loads, stores and barriers, against a model that remembers every access to every byte. Each
//! shortcut of the executor and the checks is for some pattern of addresses, so all patterns are drawn.

use std::collections::HashMap;
use std::fmt::Write;

use proptest::prelude::*;
use warpglass_vm::{Checks, Kind, Simd};

use crate::support::{config, run_on};

const SHARED: u32 = 8192;
/// How much of the buffer a block has to itself, unless it shares another's.
const REGION: u32 = 8192;

/// The threads in `threads` each reach the element `first + thread / divisor % modulus * stride`.
#[derive(Debug, Clone)]
struct Access {
    after_barrier: bool,
    shared: bool,
    writes: bool,
    /// It applies only to loads from global memory.
    non_coherent: bool,
    bytes: u32,
    threads: std::ops::Range<u32>,
    first: u32,
    pattern: [u32; 3],
}

#[derive(Debug, Clone)]
struct Program {
    accesses: Vec<Access>,
    shape: [u32; 2],
    /// How far apart the blocks' regions are.
    pitch: u32,
    /// How many bytes of shared memory are cleared first.
    cleared: u32,
}

fn access() -> impl Strategy<Value = Access> {
    let bytes = prop::sample::select(&[1, 2, 4, 4, 4, 4, 8, 16][..]);
    let threads = prop_oneof![2 => Just(0..96), 1 => (0..70u32, 1..70u32).prop_map(|(from, count)| from..from + count)];
    let first = prop_oneof![3 => (0..4u32).prop_map(|part| 64 * part), 1 => 0..200u32];
    let patterns = &[
        [1, 96, 1],
        [1, 96, 1],
        [1, 96, 1],
        [1, 96, 1],
        [1, 96, 3],
        [16, 96, 16],
        [1, 16, 1],
        [2, 96, 1],
        [96, 1, 0],
    ][..];
    (any::<[bool; 4]>(), bytes, threads, first, prop::sample::select(patterns)).prop_map(
        |([after_barrier, shared, writes, non_coherent], bytes, threads, first, pattern)| Access {
            after_barrier,
            shared,
            writes,
            non_coherent: non_coherent && !shared && !writes,
            bytes,
            threads,
            first,
            pattern,
        },
    )
}

fn program(blocks: u32) -> impl Strategy<Value = Program> {
    let (threads, pitch) = (
        prop::sample::select(&[40, 64, 64, 96][..]),
        prop::sample::select(&[REGION, REGION, 256][..]),
    );
    let cleared = prop::sample::select(&[SHARED, SHARED, SHARED - 4, 256][..]);
    (prop::collection::vec(access(), 1..7), threads, pitch, cleared).prop_map(
        move |(accesses, threads, pitch, cleared)| Program {
            accesses,
            shape: [blocks, threads],
            pitch,
            cleared,
        },
    )
}

/// What the model makes of a program.
#[derive(Default)]
struct Expected {
    memory: Vec<u8>,
    races: bool,
    /// Whether one is on a byte with no other access, and is not between writes of one value.
    plainly_races: bool,
    reads_unwritten: bool,
    /// Whether a byte is both written and read non-coherently, and whether such a byte has no third access.
    is_incoherent: bool,
    is_plainly_incoherent: bool,
}

#[derive(Clone, Copy)]
struct Touch {
    block: u32,
    thread: u32,
    barriers: usize,
    written: Option<u8>,
    non_coherent: bool,
}

impl Program {
    /// Where each thread leaves the sum of what it has read.
    fn sums(&self) -> u32 {
        self.shape[0] * self.pitch + REGION
    }

    fn buffer(&self) -> Vec<u8> {
        (0..self.sums() + 4 * self.shape[0] * self.shape[1]).map(|at| (at % 251) as u8).collect()
    }

    fn ptx(&self) -> String {
        let mut code = String::new();
        for (index, access) in self.accesses.iter().enumerate() {
            let Access { bytes, first, pattern: [divisor, modulus, stride], ref threads, .. } =
                *access;
            let (space, base) = if access.shared { ("shared", "s") } else { ("global", "g") };
            let words = (bytes as usize).div_ceil(4);
            let names = ["v0", "v1", "v2", "v3"][..words].join(", ");
            let (ty, value) = match words {
                1 => (format!("u{}", 8 * bytes), names),
                _ => (format!("v{words}.u32"), format!("{{{names}}}")),
            };
            let each = |step: &dyn Fn(usize) -> String| (0..words).map(step).collect::<String>();
            let work = match access.writes {
                true => {
                    each(&|word| format!("add.u32 v{word}, sum, {};", 7 * index + word))
                        + &format!("st.{space}.{ty} [a], {value};")
                }
                false => {
                    let nc = if access.non_coherent { ".nc" } else { "" };
                    format!("ld.{space}{nc}.{ty} {value}, [a];")
                        + &each(&|word| format!("mad.lo.u32 sum, sum, 31, v{word};"))
                }
            };
            let barrier = if access.after_barrier { "bar.sync 0;" } else { "" };
            writeln!(
                code,
                "{barrier} sub.u32 i, t, {}; setp.ge.u32 p, i, {}; @p bra skip{index};
                 div.u32 i, t, {divisor}; rem.u32 i, i, {modulus}; mad.lo.u32 i, i, {stride}, {first};
                 mad.wide.u32 a, i, {bytes}, {base}; {work} skip{index}:",
                threads.start,
                threads.len()
            )
            .unwrap();
        }
        let Self { shape: [blocks, threads], pitch, cleared, .. } = self;
        // Other host threads start only once a launch has taken a while.
        let delay = if *blocks > 2 { 40_000 } else { 0 };
        format!(
            ".shared .align 16 .b8 tile[{SHARED}];
             .entry k(.param .u64 out) {{
               .reg .u64 o, g, s, a; .reg .u32 b, t, i, me, sum, v<4>; .reg .pred p;
               ld.param.u64 o, [out]; mov.u32 b, %ctaid.x; mov.u32 t, %tid.x; mov.u64 s, tile;
               mad.wide.u32 g, b, {pitch}, o; mad.lo.u32 me, b, {threads}, t; mul.lo.u32 sum, me, 77773;
               mul.lo.u32 i, b, {delay}; wait: add.u32 i, i, 1; setp.lt.u32 p, i, {delay}; @p bra wait;
               mul.lo.u32 i, t, 4;
               clear: setp.ge.u32 p, i, {cleared}; @p bra go; mad.wide.u32 a, i, 1, s; st.shared.u32 [a], 0;
               mad.lo.u32 i, {threads}, 4, i; bra clear;
               go: bar.sync 0; {code} mad.wide.u32 a, me, 4, o; st.global.u32 [a+{}], sum;
             }}",
            self.sums()
        )
    }

    /// `garbage` is what each byte of fresh shared memory holds.
    fn model(&self, garbage: u8) -> Expected {
        let (mut expected, [blocks, threads]) =
            (Expected { memory: self.buffer(), ..Expected::default() }, self.shape);
        let mut touches = HashMap::<(Option<u32>, u32), Vec<Touch>>::new();
        for block in 0..blocks {
            let mut tile: Vec<_> = (0..SHARED).map(|at| (at < self.cleared).then_some(0)).collect();
            let mut sums: Vec<u32> =
                (0..threads).map(|thread| (block * threads + thread) * 77773).collect();
            let mut barriers = 0;
            for (index, access) in (0..).zip(&self.accesses) {
                let Access { shared, bytes, first, pattern: [divisor, modulus, stride], .. } =
                    *access;
                barriers += usize::from(access.after_barrier);
                for (thread, sum) in
                    (0..).zip(&mut sums).filter(|(thread, _)| access.threads.contains(thread))
                {
                    let start = (first + thread / divisor % modulus * stride) * bytes
                        + if shared { 0 } else { block * self.pitch };
                    let mut read = [[0; 4]; 4];
                    for (byte, at) in (0..bytes as usize).zip(start..) {
                        let word = sum.wrapping_add(7 * index + byte as u32 / 4);
                        let written = access.writes.then_some(word.to_le_bytes()[byte % 4]);
                        touches.entry((shared.then_some(block), at)).or_default().push(Touch {
                            block,
                            thread,
                            barriers,
                            written,
                            non_coherent: access.non_coherent,
                        });
                        let old = if shared {
                            tile[at as usize]
                        } else {
                            Some(expected.memory[at as usize])
                        };
                        read[byte / 4][byte % 4] = old.unwrap_or(garbage);
                        match written {
                            Some(_) if shared => tile[at as usize] = written,
                            Some(value) => expected.memory[at as usize] = value,
                            None => expected.reads_unwritten |= old.is_none(),
                        }
                    }
                    for &word in
                        read.iter().take(if access.writes { 0 } else { bytes.div_ceil(4) as usize })
                    {
                        *sum = sum.wrapping_mul(31).wrapping_add(u32::from_le_bytes(word));
                    }
                }
            }
            let at = (self.sums() + 4 * block * threads) as usize;
            expected
                .memory
                .splice(at..at + 4 * sums.len(), sums.iter().flat_map(|sum| sum.to_le_bytes()));
        }
        for all in touches.values() {
            let race = |one: &Touch, other: &Touch| {
                one.written.is_some()
                    && (one.block != other.block
                        || (one.thread != other.thread && one.barriers == other.barriers))
            };
            expected.races =
                expected.races || all.iter().any(|one| all.iter().any(|other| race(one, other)));
            if all.iter().any(|it| it.non_coherent) && all.iter().any(|it| it.written.is_some()) {
                expected.is_incoherent = true;
                expected.is_plainly_incoherent |= all.len() == 2;
            }
            if let [one, other] = &all[..] {
                expected.plainly_races |= (race(one, other) || race(other, one))
                    && one.written.is_some() != other.written.is_some();
            }
        }
        expected
    }
}

fn garbage(seed: u64) -> u8 {
    let ptx = ".shared .u32 fresh; .entry k(.param .u64 out) { .reg .u64 o; .reg .u32 v;
               ld.param.u64 o, [out]; ld.shared.u32 v, [fresh]; st.global.u32 [o], v; }";
    run_on(ptx, config(seed, 1), [1, 1], vec![0; 4]).words[0] as u8
}

/// Checks one run against the model, and the rest against that one.
fn check(program: &Program, seed: u64, threads: usize) -> Result<(), TestCaseError> {
    let (ptx, model) = (program.ptx(), program.model(garbage(seed)));
    let run = |threads, simd, checks| {
        let mut config = config(seed, threads);
        (config.simd, config.checks) = (Some(simd), checks);
        run_on(&ptx, config, program.shape, program.buffer())
    };
    let outcome = run(1, Simd::Portable, Checks::All);
    let found = |kind| outcome.findings.iter().any(|finding| finding.kind == kind);
    prop_assert!(model.races || !found(Kind::DataRace), "a false race: {:?}", outcome.findings);
    prop_assert!(!model.plainly_races || found(Kind::DataRace), "a race is missed");
    prop_assert!(model.is_incoherent || !found(Kind::NonCoherentLoad), "{:?}", outcome.findings);
    if !model.races {
        prop_assert!(!model.is_plainly_incoherent || found(Kind::NonCoherentLoad));
        prop_assert_eq!(found(Kind::Uninitialized), model.reads_unwritten);
        prop_assert!(outcome.words.iter().flat_map(|word| word.to_le_bytes()).eq(model.memory));
        prop_assert!(run(threads, Simd::detect(), Checks::Bounds).words == outcome.words);
    }
    for simd in [Simd::Avx2, Simd::Avx512] {
        let other = run(threads, simd, Checks::All);
        prop_assert_eq!(&other.findings, &outcome.findings);
        prop_assert!(other.words == outcome.words);
    }
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(1500))]

    #[test]
    fn results_and_races_are_those_of_the_model(program in program(2), seed in 0..3u64) {
        check(&program, seed, 1)?;
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(120))]

    #[test]
    fn and_they_are_the_same_on_several_host_threads(program in program(150), seed in 0..2u64) {
        check(&Program { cleared: SHARED, ..program }, seed, 2)?;
    }
}
