//! The barriers of the cluster, which is one block, and of the grid.

use super::interpret::Machine;
use super::warp::Group;
use crate::check::Clock;
use crate::lower::Meeting;
use crate::simd::{ALL, Registers, first_lane};

/// The lanes of each warp that have arrived, that have been let go and not yet waited, and that were gone at
/// the start of the block's turn.
#[derive(Default)]
pub(super) struct Cluster {
    arrived: [u32; 32],
    released: [u32; 32],
    pub gone: [u32; 32],
    brought: Clock,
    settled: Clock,
}

#[derive(Default)]
pub(super) struct Grid {
    /// How often it has opened, and how many blocks have come since.
    opened: u64,
    arrived: u64,
    brought: Clock,
    settled: Clock,
}

/// A block's place at the grid's barrier: the opening that it waits for, and how many threads have yet to leave.
#[derive(Default)]
pub(super) struct Ticket {
    opening: u64,
    threads: u32,
}

impl Machine<'_> {
    /// Ends the turn of some lanes, and returns them. Their next one starts at the same operation.
    pub fn sleep(&mut self, here: Group) -> u32 {
        self.warp.yielded.extend(Some(here).filter(|here| here.mask != 0));
        here.mask
    }

    /// Returns the lanes that have to wait.
    pub fn meet(&mut self, here: Group, meeting: Meeting, registers: Registers<'_>) -> u32 {
        let passing = match meeting {
            Meeting::ClusterArrive(releases) => {
                let (warp, cluster) = (self.warp.index, &mut self.block.cluster);
                cluster.arrived[warp] |= here.mask;
                if let Some(checks) = &mut self.block.checks {
                    cluster.brought.join(&checks.order.bring(warp, here.mask, releases));
                }
                here.mask
            }
            Meeting::ClusterWait => self.leave_cluster(here.mask),
            Meeting::Grid => self.leave_grid(here.mask, registers.word(0, first_lane(here.mask))),
        };
        self.worker.progressed |= passing != 0;
        self.sleep(here.with(here.mask & !passing))
    }

    /// Returns the lanes that may go on, as does `leave_grid`.
    fn leave_cluster(&mut self, mask: u32) -> u32 {
        let (warp, cluster) = (self.warp.index, &mut self.block.cluster);
        let warps = self.run.launch.threads().div_ceil(32) as usize;
        if (0..warps).all(|warp| cluster.arrived[warp] | cluster.gone[warp] == ALL) {
            cluster.released = std::mem::take(&mut cluster.arrived);
            cluster.settled = cluster.brought.clone();
        }
        let passing = mask & cluster.released[warp];
        cluster.released[warp] &= !passing;
        if let (1.., Some(checks)) = (passing, &mut self.block.checks) {
            checks.order.receive(warp, passing, &cluster.settled, true);
        }
        passing
    }

    /// The first thread to come arrives for its block, whose `threads` have all just been through a barrier.
    fn leave_grid(&mut self, mask: u32, threads: u32) -> u32 {
        let (warp, grid, ticket) = (self.warp.index, &mut self.worker.grid, &mut self.block.ticket);
        if ticket.threads == 0 {
            *ticket = Ticket { opening: grid.opened + 1, threads };
            (grid.arrived, self.worker.progressed) = (grid.arrived + 1, true);
            if let Some(checks) = &mut self.block.checks {
                grid.brought.join(&checks.order.bring(warp, ALL, true));
            }
            if grid.arrived == self.run.launch.blocks() {
                (grid.opened, grid.arrived) = (grid.opened + 1, 0);
                grid.settled = grid.brought.clone();
            }
        }
        if grid.opened < ticket.opening {
            return 0;
        }
        ticket.threads = ticket.threads.saturating_sub(mask.count_ones());
        if let Some(checks) = &mut self.block.checks {
            checks.order.receive(warp, mask, &grid.settled, true);
        }
        mask
    }
}
