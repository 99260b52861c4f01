//! What blocks leave behind: their faults, and what they print.

use super::block::Block;
use super::interpret::Machine;
use super::warp::{Group, Warp};
use super::{Outcome, Run};
use crate::lower::Action;
use crate::simd::first_lane;
use crate::{Error, Finding, Kind, Location, Status};

/// The most that one launch can print.
const MAX_PRINTED: usize = 256 << 20;
/// How many calls a finding shows, and how many places one about waiting threads.
const MAX_PLACES: usize = 8;

/// A finding whose operations have not been turned into lines yet.
struct Fault {
    /// The operation, and for an assertion the line that it gives.
    key: (usize, Option<(String, u32)>),
    status: Status,
    finding: Finding,
    /// What happened, where, and the calls that led there.
    places: Vec<(String, Vec<usize>)>,
}

#[derive(Default)]
pub(super) struct Log {
    faults: Vec<Fault>,
    printed: Vec<u8>,
    /// Whether the launch goes no further.
    pub ended: bool,
}

/// Why threads will never go on.
pub(super) enum Standstill {
    /// All wait at barriers or for lanes.
    Waiting,
    Spinning {
        more_blocks: bool,
    },
    /// They poll pinned memory.
    Host,
}

fn triple([x, y, z]: [u32; 3]) -> String {
    format!("({x}, {y}, {z})")
}

fn thread(warp: &Warp, lane: usize) -> String {
    format!("thread {}", triple(warp.thread.map(|axis| axis.0[lane])))
}

/// The operation that a group is at, then the calls that led its first lane there.
fn calls(run: &Run<'_>, warp: &Warp, group: Group) -> Vec<usize> {
    let frames = std::iter::successors(Some(group), |&frame| warp.caller(run, frame));
    frames.take(MAX_PLACES).map(|frame| frame.pc).collect()
}

fn context(position: [u32; 3]) -> String {
    format!("block {}", triple(position))
}

impl Machine<'_> {
    /// Stops a group's lanes for a fault, and returns them. Only the first fault of an operation is
    /// described; later ones are counted.
    #[cold]
    pub fn fault(
        &mut self,
        here: Group,
        status: Status,
        verb: &str,
        describe: impl FnOnce(&mut Self) -> Finding,
    ) -> u32 {
        self.fault_at(here, None, status, verb, describe)
    }

    /// As `fault`, for one that knows its own file and line.
    pub fn fault_at(
        &mut self,
        here: Group,
        line: Option<(String, u32)>,
        status: Status,
        verb: &str,
        describe: impl FnOnce(&mut Self) -> Finding,
    ) -> u32 {
        let (key, count, lane) =
            ((here.pc, line), here.mask.count_ones().into(), first_lane(here.mask));
        if let Some(known) = self
            .worker
            .log
            .faults
            .iter_mut()
            .find(|known| known.key == key && known.status == status)
        {
            known.finding.count += count;
        } else {
            let mut finding = Finding { count, ..describe(self) };
            finding.notes.push(context(self.block.position));
            let place = (
                format!("{verb} by {}", thread(self.warp, lane)),
                calls(self.run, self.warp, here),
            );
            self.worker.log.faults.push(Fault { key, status, finding, places: vec![place] });
        }
        self.block.faulted = true;
        self.stop(here.mask)
    }
}

impl Log {
    pub fn is_empty(&self) -> bool {
        self.faults.is_empty() && self.printed.is_empty()
    }

    pub fn print(&mut self, text: &[u8]) {
        self.printed.extend(text.iter().take((MAX_PRINTED + 1).saturating_sub(self.printed.len())));
    }

    /// Adds the log of the blocks that come next.
    pub fn then(mut self, later: Self) -> Self {
        if !self.ended {
            self.print(&later.printed);
            self.faults.extend(later.faults);
            self.ended = later.ended;
        }
        self
    }

    /// Ends the launch, and says who waits where.
    pub fn standstill(&mut self, run: &Run<'_>, blocks: &[Block], why: Standstill) {
        let (kind, message, help) = match why {
            Standstill::Waiting => (
                Kind::Deadlock,
                "threads wait for one another, and none can go on",
                "every thread that a barrier counts, or a mask names, must reach it or exit",
            ),
            Standstill::Spinning { more_blocks: false } => (
                Kind::Deadlock,
                "the kernel will never end: its loops go round with nothing changing",
                "look for a flag that is never set or a lock that is never released; a kernel cannot count on a later one running beside it",
            ),
            Standstill::Spinning { more_blocks: true } => (
                Kind::Deadlock,
                "the kernel will never end: every resident block waits, and the device has no room for more",
                "if blocks wait for one another, launch no more than fit at once; a cooperative launch checks that",
            ),
            Standstill::Host => (
                Kind::Unsupported,
                "the virtual GPU cannot run a kernel that waits for the thread that launched it",
                "a kernel runs to its end inside the launch; write to the pinned memory from another thread",
            ),
        };
        // Each place, with its first thread and how many there are.
        let mut places: Vec<(Vec<usize>, String, u32)> = Vec::new();
        for warp in blocks.iter().flat_map(|block| &block.warps) {
            for &group in warp.groups() {
                let (place, count) = (calls(run, warp, group), group.mask.count_ones());
                match places.iter().position(|(known, ..)| *known == place) {
                    Some(known) => places[known].2 += count,
                    None if places.len() < MAX_PLACES => {
                        places.push((place, thread(warp, first_lane(group.mask)), count))
                    }
                    None => {}
                }
            }
        }
        let describe = |(place, first, count): (Vec<usize>, String, u32)| {
            let what = match run.program.ops[place[0]].action {
                Action::Barrier(_) => "waiting at this barrier",
                Action::Collective(_) => "waiting here for other lanes",
                _ => "going round this loop",
            };
            let others = if count > 1 { format!(" and {} more", count - 1) } else { String::new() };
            (format!("{what}: {first}{others}"), place)
        };
        let finding = Finding::new(kind, message)
            .with_note(context(blocks[0].common.position))
            .with_help(help);
        let status =
            if kind == Kind::Deadlock { Status::LaunchTimeout } else { Status::NotSupported };
        self.faults.push(Fault {
            key: (0, None),
            status,
            finding,
            places: places.into_iter().map(describe).collect(),
        });
        self.ended = true;
    }

    /// Finds the faults' lines, and makes one finding of those of a kind on one line.
    pub fn finish(mut self, run: &Run<'_>) -> Outcome {
        let mut distinct: Vec<Fault> = Vec::new();
        for fault in self.faults {
            match distinct
                .iter_mut()
                .find(|known| known.key == fault.key && known.status == fault.status)
            {
                Some(known) => known.finding.count += fault.finding.count,
                None => distinct.push(fault),
            }
        }
        let status = distinct.first().map(|first| first.status);
        let mut findings: Vec<Finding> = Vec::new();
        for finding in distinct.into_iter().map(|fault| fault.locate(run)) {
            let line = |finding: &Finding| {
                finding.locations.first().map(|Location { file, line, .. }| (file.clone(), *line))
            };
            match findings
                .iter_mut()
                .find(|known| known.kind == finding.kind && line(known) == line(&finding))
            {
                Some(known) => known.count += finding.count,
                None => findings.push(finding),
            }
        }
        if self.printed.len() > MAX_PRINTED {
            self.printed.extend(
                format!(
                    "\n[warpglass: a launch can print {MAX_PRINTED} bytes; the rest is left out]\n"
                )
                .bytes(),
            );
        }
        let fault =
            status.map(|status| Error { status, message: findings[0].message.clone(), findings });
        Outcome { printed: self.printed, fault, findings: Vec::new(), footprint: Vec::new() }
    }
}

impl Fault {
    fn locate(self, run: &Run<'_>) -> Finding {
        let mut finding = Finding { kernel: Some(run.kernel.display_name()), ..self.finding };
        let module = &run.kernel.module.0;
        for (label, calls) in &self.places {
            let origins: Vec<_> = calls.iter().map(|&pc| run.program.origins[pc]).collect();
            let mut locations = module.sources.locate(&module.ptx, &origins, label);
            // The compiler merges the calls of several assertions, so trust what this one says of itself.
            if let Some((file, line)) = self
                .key
                .1
                .as_ref()
                .filter(|(_, line)| locations.iter().all(|found| found.line != *line))
            {
                locations = vec![module.sources.location(file, *line, 0, label)];
            }
            finding.locations.extend(locations);
        }
        finding
    }
}
