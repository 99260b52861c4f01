//! From a tuned shape and the size of the elements to the share of one block.

use crate::LaunchConfig;
use crate::algo::tuning::Shape;

/// Of the 48 KiB of shared memory that any block can declare, what a tile may take.
const SHARED_BYTES: usize = 44 << 10;
/// The widest warp, which is AMD's.
const WARP: u32 = 64;

/// The constants that every kernel is compiled with.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Tile {
    pub threads: u32,
    /// For each thread.
    pub items: u32,
    /// The blocks that must fit on a multiprocessor, which limits the registers.
    pub resident: u32,
    /// In tiles.
    pub ahead: u32,
    pub window: u32,
    pub uses_engine: bool,
}

impl Shape {
    /// For items that take `bytes` in registers, where neighbouring threads hold neighbouring items.
    pub fn striped(&self, bytes: usize) -> Tile {
        let Self { threads, resident, ahead, window, uses_engine, .. } = *self;
        let items = (self.bytes as usize / bytes.max(1)).max(1) as u32;
        let ahead = (ahead << 10) / (threads * self.bytes.max(bytes as u32));
        // Larger items than were tuned for get all the registers that they want.
        let resident = if bytes > 16 { 1 } else { resident };
        Tile { threads, items, resident, ahead, window, uses_engine }
    }

    /// For kernels whose threads each take a run of neighbours from shared memory. An element takes
    /// `bytes` there, in arrays of which the widest has `stride`; a thread takes `extra` more.
    pub fn blocked(&self, bytes: usize, stride: usize, extra: usize) -> Tile {
        // With an odd number of words for each, the threads of a warp use different banks.
        let per_word = (4 / stride.next_power_of_two()).max(1) as u32;
        let mut tile = self.striped(bytes.next_multiple_of(4));
        let words = (tile.items.min(63) / per_word).max(1);
        tile.items = ((words - 1) | 1) * per_word;

        // A narrow element still takes a whole register, so its tile is filled by more threads.
        if 2 * tile.len() * bytes <= (self.threads * self.bytes) as usize && tile.resident > 1 {
            (tile.threads, tile.resident) = (2 * tile.threads, tile.resident / 2);
        }
        tile.fit(bytes, extra)
    }
}

impl Tile {
    /// With as many fewer threads as it takes to have shared memory for `bytes` for each element, and
    /// `extra` for each thread.
    pub fn fit(mut self, bytes: usize, extra: usize) -> Self {
        while self.len() * bytes + self.threads as usize * extra > SHARED_BYTES
            && self.threads > WARP
        {
            self.threads = (self.threads / 2).next_multiple_of(WARP);
        }
        self
    }

    pub fn len(&self) -> usize {
        (self.threads * self.items) as usize
    }

    /// How many it takes to cover `len`.
    pub fn count(&self, len: usize) -> usize {
        len.div_ceil(self.len())
    }

    pub fn grid(&self, blocks: usize) -> LaunchConfig {
        LaunchConfig::linear(blocks.saturating_mul(self.threads as usize), self.threads)
    }

    /// One block for each tile.
    pub fn cover(&self, len: usize) -> LaunchConfig {
        self.grid(self.count(len))
    }
}
