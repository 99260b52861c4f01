//! The accesses of asynchronous copies, which for the checks last until they are waited for.
//!
//! One that is under way has a record that comes before nothing. A wait lands it: its record becomes
//! that of an access which the thread that started it makes now. The waiters of an mbarrier may know
//! nothing else of that thread, so they learn that the block's copies until now have landed.

use super::interpret::Machine;
use super::mbarrier::State;
use super::space::Span;
use super::watch::{Checks, Sink};
use crate::check::{Landing, Layout, Record};
use crate::lower::{CopyGroup, Groups};
use crate::simd::lanes;

/// What a copy ends with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum End {
    /// Its thread's next group.
    Group(Groups),
    /// A phase of the mbarrier at a shared address.
    Phase(u32, u32),
}

struct Flight {
    record: Record,
    /// Counts the block's flights.
    number: u64,
    end: End,
    /// How many groups its thread had committed.
    group: u32,
    /// The shared variable that `start` is an offset in. Without one, that is a global address.
    variable: Option<usize>,
    start: u64,
    bytes: u64,
}

#[derive(Default)]
pub(super) struct Flights {
    /// By warp.
    under_way: [Vec<Flight>; 32],
    pub started: u64,
    /// For each thread, how many groups of each sequence it has committed.
    committed: Vec<[u32; 2]>,
    /// The time just after the block's last `fence.proxy.async`.
    pub proxy_fence: u32,
}

impl Flights {
    pub fn clear(&mut self) {
        if self.started > 0 {
            self.under_way.iter_mut().for_each(Vec::clear);
        }
        self.committed.clear();
        (self.started, self.proxy_fence) = (0, 0);
    }

    fn committed(&self, thread: usize, groups: Groups) -> u32 {
        self.committed.get(thread).map_or(0, |counts| counts[groups as usize])
    }
}

impl Checks {
    fn land(
        &mut self,
        layout: &Layout,
        sink: &mut Sink,
        warp: usize,
        is_done: impl Fn(&Flights, &Flight) -> bool,
    ) {
        let mut under_way = std::mem::take(&mut self.flights.under_way[warp]);
        for flight in under_way.extract_if(.., |flight| is_done(&self.flights, flight)) {
            let Flight { record, start, bytes, variable, .. } = flight;
            let landed = layout.landed(record, self.order.time);
            let landing = Landing { start, bytes, in_flight: record, landed };
            match variable {
                Some(variable) => {
                    self.shared.in_flight -= 1;
                    self.shared.variable(variable).land(&landing);
                }
                None => sink.land(landing),
            }
        }
        self.flights.under_way[warp] = under_way;
    }

    /// Lands the copies of all the complete phases of the mbarrier at `address`.
    pub fn land_phases(&mut self, layout: &Layout, sink: &mut Sink, address: u32, of: &mut State) {
        let (current, mut before) = (of.phase, Vec::new());
        of.carrying.retain(|&phase| phase == current);
        for tracked in of.tracked.extract_if(.., |tracked| tracked.phase != current) {
            before.resize(before.len().max(32 * tracked.warp + 32), 0);
            lanes(tracked.mask).for_each(|lane| before[32 * tracked.warp + lane] = tracked.before);
        }
        let is_done = |_: &Flights, flight: &Flight| match flight.end {
            End::Phase(mbarrier, phase) => mbarrier == address && phase != current,
            End::Group(Groups::Plain) => {
                before.get(layout.thread(flight.record)).is_some_and(|&end| flight.number < end)
            }
            End::Group(Groups::Bulk) => false,
        };
        (0..32).for_each(|warp| self.land(layout, sink, warp, is_done));
    }
}

impl Machine<'_> {
    /// Remembers an access to `bytes` bytes from `offset` on, which has been checked with this record.
    pub fn take_off(&mut self, record: Record, span: &Span, offset: u64, bytes: u64, end: End) {
        let variable = span.is_shared().then(|| self.variable(span));
        let (Some(checks), Some(layout)) = (self.block.checks.as_deref_mut(), &self.run.layout)
        else {
            return;
        };
        let flights = &mut checks.flights;
        let group = match end {
            End::Group(groups) => flights.committed(layout.thread(record), groups),
            End::Phase(..) => 0,
        };
        let (start, number) = (variable.map_or(span.address, |_| 0) + offset, flights.started);
        flights.under_way[self.warp.index].push(Flight {
            record,
            number,
            end,
            group,
            variable,
            start,
            bytes,
        });
        flights.started += 1;
        checks.shared.in_flight += usize::from(variable.is_some());
    }

    pub fn copy_group(&mut self, mask: u32, groups: Groups, step: CopyGroup) {
        let (Some(checks), Some(layout)) = (self.block.checks.as_deref_mut(), &self.run.layout)
        else {
            return;
        };
        let (warp, committed) = (self.warp.index, &mut checks.flights.committed);
        let CopyGroup::Wait { pending, reads_only } = step else {
            committed.resize(committed.len().max(32 * warp + 32), [0; 2]);
            return lanes(mask).for_each(|lane| committed[32 * warp + lane][groups as usize] += 1);
        };
        checks.land(layout, &mut self.worker.sink, warp, |flights, flight| {
            let thread = layout.thread(flight.record);
            mask >> (thread % 32) & 1 == 1
                && flight.end == End::Group(groups)
                && flights.committed(thread, groups) - flight.group > pending
                && !(reads_only && layout.writes(flight.record))
        });
    }
}
