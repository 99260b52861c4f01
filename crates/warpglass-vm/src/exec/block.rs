//! One block: its warps' turns, and its barriers.

use std::hash::{Hash, Hasher};

use super::Run;
use super::grid::{Worker, shuffle};
use super::interpret::Machine;
use super::space::Storage;
use super::warp::Warp;
use crate::lower::{Action, Barrier};
use crate::simd::{Row, first_lane, lanes, lanes_where};
use crate::{Finding, Kind, Status};

/// What the warps of a block share.
#[derive(Default)]
pub(super) struct Common {
    pub index: u64,
    /// `blockIdx`.
    pub position: [u32; 3],
    pub shared: Storage,
    pub clock: u64,
    /// Whether a thread has faulted. The others then stop where they would wait for one another.
    pub faulted: bool,
}

/// One of the 16 barriers. It counts whole warps, as hardware does.
#[derive(Default, Clone, Copy, Hash)]
struct Gate {
    /// How many warps have arrived, and a bit for each that waits.
    arrived: u32,
    waiting: u32,
    /// How many it waits for; 0 for all that have not exited.
    expected: u32,
    /// How many threads have arrived, and how many of them voted true.
    threads: u32,
    votes: u32,
}

pub(super) struct Block {
    pub common: Common,
    /// In the order in which they take turns.
    pub warps: Vec<Warp>,
    gates: [Gate; 16],
    /// A bit for each warp that has not exited, and for each that waits at a barrier, by position.
    live: u32,
    waiting: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Finished,
    /// A warp is in a loop, and has given up its turn.
    Yielded,
    /// No thread can ever go on.
    Stuck,
}

impl Block {
    pub fn new(run: &Run<'_>) -> Self {
        let warps = (0..run.launch.threads().div_ceil(32) as usize)
            .map(|index| Warp::new(run, index))
            .collect();
        Self { common: Common::default(), warps, gates: Default::default(), live: 0, waiting: 0 }
    }

    /// Makes this the block numbered `index`, at its start.
    pub fn start(&mut self, run: &Run<'_>, index: u64) {
        let [x, y, _] = run.launch.grid.map(u64::from);
        let common = &mut self.common;
        (common.index, common.position) =
            (index, [index % x, index / x % y, index / x / y].map(|axis| axis as u32));
        // A second passes between launches.
        (common.clock, common.faulted) = (u64::from(run.number) * 1_000_000_000, false);
        let dynamic =
            run.program.dynamic.map(|dynamic| (dynamic.offset + run.launch.shared_bytes) as usize);
        common.shared.reset(dynamic.unwrap_or(run.program.shared.storage()));
        if run.seed != 0 {
            self.warps.sort_by_key(|warp| warp.index);
            shuffle(&mut self.warps, run.seed, index);
        }
        self.warps.iter_mut().for_each(|warp| warp.start(run));
        (self.gates, self.live, self.waiting) =
            (Default::default(), u32::MAX >> (32 - self.warps.len()), 0);
    }

    /// Runs until every warp has exited, waits for good, or has had a turn that ended in a loop.
    pub fn run(&mut self, run: &Run<'_>, worker: &mut Worker) -> State {
        let (mut yielded, mut stuck) = (0, 0);
        while let pending @ 1.. = self.live & !self.waiting & !yielded & !stuck {
            for position in lanes(pending) {
                let mut machine = Machine {
                    run,
                    worker,
                    block: &mut self.common,
                    warp: &mut self.warps[position],
                    polled: false,
                };
                machine.take_turn();
                if machine.worker.log.ended {
                    return State::Finished;
                }
                let warp = &machine.warp;
                if warp.live == 0 {
                    self.live &= !(1 << position);
                    if self.waiting != 0 {
                        (0..self.gates.len())
                            .for_each(|number| self.open_if_complete(run, worker, number));
                    }
                } else if machine.block.faulted {
                    stuck |= 1 << position;
                } else if !warp.yielded.is_empty() {
                    yielded |= 1 << position;
                } else if let Some(number) = machine.arrive(&mut self.gates, position) {
                    self.waiting |= self.gates[number].waiting;
                    self.open_if_complete(run, worker, number);
                    // Producers that only arrive must not keep other blocks from their turn.
                    yielded |= u32::from(!self.warps[position].yielded.is_empty()) << position;
                } else {
                    stuck |= 1 << position;
                }
            }
            if yielded != 0 {
                break;
            }
        }
        match self.live {
            _ if self.common.faulted => State::Finished,
            0 => State::Finished,
            _ if yielded != 0 => State::Yielded,
            _ => State::Stuck,
        }
    }

    fn open_if_complete(&mut self, run: &Run<'_>, worker: &mut Worker, number: usize) {
        let gate = self.gates[number];
        let exited = self.warps.len() as u32 - self.live.count_ones();
        // Warps that have exited count as arrived, once nobody else is left to come.
        let everyone =
            gate.arrived >= self.live.count_ones() && gate.arrived + exited >= gate.expected;
        if self.common.faulted || gate.arrived == 0 || !(everyone || gate.arrived == gate.expected)
        {
            return;
        }
        for position in lanes(gate.waiting) {
            Machine {
                run,
                worker,
                block: &mut self.common,
                warp: &mut self.warps[position],
                polled: false,
            }
            .leave_barrier(gate);
        }
        self.waiting &= !gate.waiting;
        self.gates[number] = Gate::default();
    }

    /// Hashes all that can change while nothing is written to memory.
    pub fn fingerprint(&self, hasher: &mut impl Hasher) {
        self.gates.hash(hasher);
        for warp in &self.warps {
            warp.rows.hash(hasher);
            warp.groups().for_each(|group| group.hash(hasher));
        }
    }
}

impl Machine<'_> {
    /// If all live lanes are at one barrier, counts the warp in and returns the barrier's number.
    fn arrive(&mut self, gates: &mut [Gate], position: usize) -> Option<usize> {
        let first = *self.warp.at_barrier.first().filter(|_| self.warp.at_collective.is_empty())?;
        let [number, count] =
            [0, 1].map(|operand| self.registers(first).word(operand, first_lane(first.mask)));
        let Some(gate) = gates.get_mut(number as usize).filter(|_| count % 32 == 0) else {
            let message = format!("barrier {number} is used for {count} threads");
            let finding = Finding::new(Kind::ApiMisuse, message)
                .with_help("barriers are numbered 0 to 15, and count threads in multiples of 32");
            self.fault(first, Status::IllegalInstruction, "reached", |_| finding);
            return None;
        };
        let mut votes = 0;
        for index in 0..self.warp.at_barrier.len() {
            let group = self.warp.at_barrier[index];
            let registers = self.registers(group);
            if registers.word(0, first_lane(group.mask)) != number {
                return None;
            }
            if registers.results() > 0 {
                votes += lanes_where(group.mask, |lane| registers.word(2, lane) != 0).count_ones();
            }
        }
        *gate = Gate {
            arrived: gate.arrived + 1,
            expected: count / 32,
            threads: gate.threads + self.warp.live.count_ones(),
            votes: gate.votes + votes,
            ..*gate
        };
        if matches!(self.op(first).action, Action::Barrier(Barrier::Arrive)) {
            let warp = &mut *self.warp;
            warp.yielded.extend(warp.at_barrier.drain(..).map(|group| group.advanced()));
        } else {
            gate.waiting |= 1 << position;
        }
        Some(number as usize)
    }

    fn leave_barrier(&mut self, gate: Gate) {
        while let Some(group) = self.warp.at_barrier.pop() {
            let result = match self.op(group).action {
                Action::Barrier(Barrier::Count) => Some(gate.votes),
                Action::Barrier(Barrier::All) => Some((gate.votes == gate.threads).into()),
                Action::Barrier(Barrier::Any) => Some((gate.votes != 0).into()),
                _ => None,
            };
            if let Some(result) = result {
                self.registers(group).set(0, &Row::splat(result), group.mask);
            }
            self.warp.schedule(group.advanced());
        }
    }
}
