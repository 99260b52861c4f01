//! One host thread's blocks: which are resident, and whose turn it is.
//!
//! Blocks are admitted in ascending order, as hardware does: a few at first, and up to the device's
//! occupancy when those wait for others. `BlockOrder::Any` scatters them instead.

#![expect(
    clippy::vec_box,
    reason = "a block is large, and moves between lists each time one starts"
)]

use std::hash::{DefaultHasher, Hasher};
use std::ops::Range;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::Run;
use super::block::{Block, State};
use super::log::{self, Log, Standstill};
use super::meeting::Grid;
use super::reached::Piece;
use super::space::Span;
use super::starvation::Starvation;
use super::watch::Sink;
use crate::check::Released;
use crate::simd::Row;

/// How long a kernel may wait for another host thread to write to pinned memory.
const HOST_PATIENCE: Duration = Duration::from_secs(10);
/// How many warps and rounds of loops may run between two looks at the time.
const EFFORT: u64 = 1024;

/// What one host thread keeps while it runs blocks.
pub(super) struct Worker {
    pub log: Log,
    /// Allocations that were used lately.
    pub recent: [Span; 64],
    /// How often kernels have freed memory.
    pub frees: u64,
    /// Whether, in this round of turns, memory has changed, the clock has been read, and an mbarrier has changed.
    pub progressed: bool,
    pub timed: bool,
    pub arrived: bool,
    pub grid: Grid,
    /// Whether this round polled memory that the host can write.
    pub watches_host: bool,
    pub sink: Sink,
    /// What has been published at global addresses.
    pub released: FxHashMap<u64, Released>,
    /// The access that is being checked.
    pub pieces: Vec<Piece>,
    /// The operation and address of the last origin of poison, and its index.
    pub last_origin: ((usize, u64), u32),
    /// Set while it runs a chunk of a wave. Until then, what it finds may yet be undone.
    pub deadline: Option<Instant>,
    /// Since it last checked in.
    effort: u64,
    rounds: u64,
    rows: Vec<Row>,
    spare: Vec<Box<Block>>,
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

/// Tells when blocks that write nothing have come back to a state that they were in before, which
/// proves that they will never end.
#[derive(Default)]
struct Watch {
    rounds: u64,
    seen: Vec<u64>,
    since: Option<Instant>,
}

impl Watch {
    fn repeats(&mut self, blocks: &[Box<Block>]) -> bool {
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
    pub fn new(sink: Sink) -> Self {
        Self {
            sink,
            released: FxHashMap::default(),
            pieces: Vec::new(),
            last_origin: ((0, 0), 0),
            log: Log::default(),
            recent: [Span::EMPTY; 64],
            frees: 0,
            progressed: false,
            timed: false,
            arrived: false,
            grid: Grid::default(),
            watches_host: false,
            deadline: None,
            effort: 0,
            rounds: 0,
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
    pub fn run(
        &mut self,
        run: &Run<'_>,
        mut indices: Range<u64>,
        mut residents: u64,
        capacity: u64,
    ) {
        let (mut blocks, mut watch, mut unfinished_rounds) = (Vec::new(), Watch::default(), 0);
        let mut starvation = Starvation::default();
        while !self.log.ended && (!blocks.is_empty() || !indices.is_empty()) {
            let before = blocks.len();
            for index in indices.by_ref().take(residents as usize - before) {
                let mut block = self.spare.pop().unwrap_or_else(|| Box::new(Block::new(run)));
                block.start(run, run.scatter.as_ref().map_or(index, |it| it.block(index)));
                blocks.push(block);
            }
            if run.seed != 0 && blocks.len() > before {
                shuffle(&mut blocks, run.seed, indices.start);
            }
            let admitted = blocks.len();
            (self.progressed, self.watches_host) = (admitted > before, false);
            (self.timed, self.arrived) = (false, false);
            self.round(run, &mut blocks);
            self.rounds += 1;
            if self.rounds.is_multiple_of(16) {
                self.log.check_room();
            }

            if self.log.ended {
                break;
            }
            let finished = blocks.len() < admitted;
            if finished && self.deadline.is_none() {
                run.progress.set_finished(indices.start - blocks.len() as u64);
            }
            unfinished_rounds = if finished { 0 } else { unfinished_rounds + 1 };
            let (idle, can_grow) = (
                !finished && !self.progressed && !self.timed,
                residents < capacity && !indices.is_empty(),
            );
            let starved = run.program.meets
                && starvation.after_round(
                    run,
                    &mut blocks,
                    finished || self.arrived || self.watches_host,
                    self.progressed,
                );
            // A wait that writes as it spins never looks idle, but no lock takes this many rounds.
            if can_grow
                && (idle
                    || starved
                    || unfinished_rounds > 16 * residents * u64::from(run.launch.threads()))
            {
                (residents, unfinished_rounds) = (capacity.min(2 * residents), 0);
            } else if starved && starvation.is_final() {
                self.log.standstill(run, &blocks, Standstill::Spinning { more_blocks: false });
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
    }

    /// Tells the observer where these blocks are and what has been found, if it is time to.
    #[cold]
    pub fn check_in(&mut self, run: &Run<'_>, blocks: &[Box<Block>]) {
        self.effort = 0;
        let is_final = self.deadline.is_none_or(|deadline| Instant::now() > deadline);
        if is_final && matches!(self.sink, Sink::Later(_)) {
            // This has the wave undone.
            self.log.ended = true;
        } else if run.progress.is_due() {
            let global_races = match &self.sink {
                Sink::Now(shadow) => &shadow.races.found[..],
                _ => &[],
            };
            let log = if is_final { &mut self.log } else { &mut Log::default() };
            run.progress
                .report(log, |log| (log::lines_of(run, blocks), log.so_far(run, global_races)));
        }
        self.log.ended |= run.progress.is_stopped();
    }

    /// Gives every block a turn, and retires those that finish.
    fn round(&mut self, run: &Run<'_>, blocks: &mut Vec<Box<Block>>) {
        let mut index = 0;
        while index < blocks.len() && !self.log.ended {
            let block = &mut blocks[index];
            let state = block.run(run, self);
            self.effort += block.warps.len() as u64 + u64::from(block.common.laps);
            match state {
                State::Yielded => index += 1,
                State::Stuck => {
                    self.log.standstill(run, std::slice::from_ref(block), Standstill::Waiting)
                }
                State::Finished => {
                    self.log.ended |= block.common.faulted && run.program.communicates;
                    self.spare.push(blocks.remove(index));
                }
            }
            if self.effort > EFFORT {
                self.check_in(run, blocks);
            }
        }
    }
}
