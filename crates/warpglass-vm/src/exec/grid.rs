//! Decides which blocks are resident, and on which host threads.
//!
//! Blocks that cannot see each other are shared out among threads in runs, and their logs are joined
//! in order. Blocks that can are all run by one thread, which admits them in ascending order as
//! hardware does: a few at first, and up to the device's occupancy when those wait for others.
//! Either way the outcome depends on the seed, but not on the number of threads.

use std::hash::{DefaultHasher, Hasher};
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::Run;
use super::block::{Block, State};
use super::log::{Log, Standstill};
use super::space::Span;
use crate::profile;
use crate::simd::Row;

/// How many blocks that can see each other are resident from the start.
const FIRST_RESIDENTS: u64 = 4;
/// How long a launch must have run before other threads are worth starting.
const ALONE: Duration = Duration::from_micros(300);
/// How long a kernel may wait for another host thread to write to pinned memory.
const HOST_PATIENCE: Duration = Duration::from_secs(10);

/// What one host thread keeps while it runs blocks.
pub(super) struct Worker {
    pub log: Log,
    /// Allocations that were used lately.
    pub recent: [Span; 64],
    /// Whether memory or the clock has changed in this round of turns.
    pub progressed: bool,
    /// Whether this round polled memory that the host can write.
    pub watches_host: bool,
    rows: Vec<Row>,
    spare: Vec<Block>,
}

/// Puts items in an order that depends only on `seed` and `salt`.
pub(super) fn shuffle<T>(items: &mut [T], seed: u64, salt: u64) {
    // SplitMix64.
    let mut state = seed ^ salt.wrapping_mul(0xd6e8_feb8_6659_fd93);
    for last in (1..items.len()).rev() {
        state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        items.swap(last, ((mixed ^ mixed >> 31) % (last as u64 + 1)) as usize);
    }
}

pub(super) fn run(run: &Run<'_>, threads: Option<NonZeroUsize>) -> Log {
    static CORES: OnceLock<usize> = OnceLock::new();
    let blocks = run.launch.blocks();
    if run.program.communicates {
        let per_multiprocessor = run
            .kernel
            .blocks_per_multiprocessor(run.launch.threads(), run.launch.shared_bytes.into());
        let capacity = u64::from(per_multiprocessor.max(1) * profile::MULTIPROCESSORS);
        return Worker::new().run(
            run,
            0..blocks,
            if run.launch.cooperative { capacity } else { FIRST_RESIDENTS },
            capacity,
        );
    }

    let threads = threads
        .map_or_else(
            || *CORES.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from)),
            usize::from,
        )
        .min(1024);
    let length = blocks.div_ceil(64 * threads as u64);
    let (next, end) = (AtomicU64::new(0), AtomicU64::new(blocks));
    let work = |go_on: &dyn Fn() -> bool| {
        let (mut worker, mut logs) = (Worker::new(), Vec::new());
        while go_on()
            && let Ok(start) = next.fetch_update(Relaxed, Relaxed, |start| {
                (start < end.load(Relaxed)).then_some(start + length)
            })
        {
            let log = worker.run(run, start..blocks.min(start + length), 1, 1);
            if log.ended {
                end.fetch_min(start, Relaxed);
            }
            logs.extend(Some((start, log)).filter(|(_, log)| !log.is_empty()));
        }
        logs
    };
    let started = Instant::now();
    let mut logs = work(&|| threads == 1 || started.elapsed() < ALONE);
    let left = end.load(Relaxed).saturating_sub(next.load(Relaxed)).div_ceil(length);
    if left > 0 {
        std::thread::scope(|scope| {
            // If the system has no threads to give, this one does the work.
            let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, || work(&|| true)).ok();
            let helpers: Vec<_> = (1..left.min(threads as u64)).map_while(spawn).collect();
            logs.extend(work(&|| true));
            for helper in helpers {
                logs.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
        });
    }
    logs.sort_by_key(|&(start, _)| start);
    logs.into_iter().fold(Log::default(), |all, (_, log)| all.then(log))
}

/// Tells when blocks that write nothing have come back to a state that they were in before, which
/// proves that they will never end.
#[derive(Default)]
struct Watch {
    rounds: u64,
    seen: Vec<u64>,
    since: Option<Instant>,
}

impl Watch {
    fn repeats(&mut self, blocks: &[Block]) -> bool {
        self.rounds += 1;
        // Hashing is dear, so look only at a few rounds after each doubling.
        if self.rounds < 8 || self.rounds - (1 << self.rounds.ilog2()) >= 8 {
            return false;
        }
        let mut hasher = DefaultHasher::new();
        blocks.iter().for_each(|block| block.fingerprint(&mut hasher));
        let known = self.seen.contains(&hasher.finish());
        self.seen.push(hasher.finish());
        known
    }
}

impl Worker {
    fn new() -> Self {
        Self {
            log: Log::default(),
            recent: [Span::EMPTY; 64],
            progressed: false,
            watches_host: false,
            rows: Vec::new(),
            spare: Vec::new(),
        }
    }

    /// Two runs of rows to work in.
    #[inline(always)]
    pub fn scratch(&mut self, first: usize, second: usize) -> (&mut [Row], &mut [Row]) {
        if self.rows.len() < first + second {
            self.rows.resize(first + second, Row::default());
        }
        self.rows[..first + second].split_at_mut(first)
    }

    /// Runs blocks to their end, `residents` at a time, or up to `capacity` if they need more.
    fn run(
        &mut self,
        run: &Run<'_>,
        mut indices: Range<u64>,
        mut residents: u64,
        capacity: u64,
    ) -> Log {
        let (mut blocks, mut watch, mut unfinished_rounds) =
            (Vec::<Block>::new(), Watch::default(), 0);
        while !self.log.ended && (!blocks.is_empty() || !indices.is_empty()) {
            let before = blocks.len();
            for index in indices.by_ref().take(residents as usize - before) {
                let mut block = self.spare.pop().unwrap_or_else(|| Block::new(run));
                block.start(run, index);
                blocks.push(block);
            }
            if run.seed != 0 && blocks.len() > before {
                shuffle(&mut blocks, run.seed, indices.start);
            }
            let admitted = blocks.len();
            (self.progressed, self.watches_host) = (admitted > before, false);
            self.round(run, &mut blocks);

            let finished = blocks.len() < admitted;
            unfinished_rounds = if finished { 0 } else { unfinished_rounds + 1 };
            let (idle, can_grow) =
                (!finished && !self.progressed, residents < capacity && !indices.is_empty());
            // A wait that writes as it spins never looks idle, but no lock takes this many rounds.
            if can_grow
                && (idle || unfinished_rounds > 16 * residents * u64::from(run.launch.threads()))
            {
                (residents, unfinished_rounds) = (capacity.min(2 * residents), 0);
            } else if !idle {
                watch = Watch::default();
            } else if self.watches_host {
                std::thread::yield_now();
                if watch.since.get_or_insert_with(Instant::now).elapsed() > HOST_PATIENCE {
                    self.log.standstill(run, &blocks, Standstill::Host);
                }
            } else if watch.repeats(&blocks) {
                self.log.standstill(
                    run,
                    &blocks,
                    Standstill::Spinning {
                        more_blocks: run.program.communicates && !indices.is_empty(),
                    },
                );
            }
        }
        std::mem::take(&mut self.log)
    }

    /// Gives every block a turn, and retires those that finish.
    fn round(&mut self, run: &Run<'_>, blocks: &mut Vec<Block>) {
        let mut index = 0;
        while index < blocks.len() && !self.log.ended {
            let block = &mut blocks[index];
            match block.run(run, self) {
                State::Yielded => index += 1,
                State::Stuck => {
                    self.log.standstill(run, std::slice::from_ref(block), Standstill::Waiting)
                }
                State::Finished => {
                    self.log.ended |= block.common.faulted && run.program.communicates;
                    self.spare.push(blocks.remove(index));
                }
            }
        }
    }
}
