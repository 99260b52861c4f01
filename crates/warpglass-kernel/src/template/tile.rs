//! From a tuned shape and the size of the elements to the share of one block.

use warpglass_runtime::LaunchConfig;

/// The shared memory that a tile may take, of the 48 KiB that any block can declare.
const SHARED_BYTES: usize = 44 << 10;
/// The widest warp, which is AMD's.
const WARP: u32 = 64;

/// The tuned numbers of one kernel, which do not depend on the type of its elements.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// The threads in a block: a multiple of the warp's width.
    pub threads: u32,
    /// The bytes of elements that each thread holds at once.
    pub bytes: u32,
    /// The blocks that must fit on a multiprocessor, which limits the registers.
    pub resident: u32,
    /// How many KiB ahead of its tile a block prefetches with TMA, or 0.
    pub ahead: u32,
    /// A number that each kernel defines for itself, such as the tiles that a radix sort's look-back
    /// reads at once.
    pub window: u32,
    /// Whether tiles are moved by TMA, the tensor memory accelerator of sm_90.
    pub uses_tma: bool,
}

/// The share of the elements that one block works on. Each field is a constant in `program.cuh`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Tile {
    /// The threads in a block.
    pub threads: u32,
    /// The elements that each thread holds.
    pub items: u32,
    /// The blocks that must fit on a multiprocessor, which limits the registers.
    pub resident: u32,
    /// How many tiles ahead of its own a block prefetches, or 0.
    pub ahead: u32,
    /// [`Shape::window`].
    pub window: u32,
    /// [`Shape::uses_tma`].
    pub uses_tma: bool,
}

impl Shape {
    /// The same shape, moved by TMA, and prefetching `ahead` KiB ahead.
    pub const fn with_tma(self, ahead: u32) -> Self {
        Self { uses_tma: true, ahead, ..self }
    }

    /// The same shape with another [`window`](Self::window).
    pub const fn with_window(self, window: u32) -> Self {
        Self { window, ..self }
    }

    /// The tile for items that take `bytes` in registers, where neighbouring threads hold neighbouring items.
    #[inline]
    pub fn striped(&self, bytes: usize) -> Tile {
        let Self { threads, resident, ahead, window, uses_tma, .. } = *self;
        let items = (self.bytes as usize / bytes.max(1)).max(1) as u32;
        let ahead = (ahead << 10) / (threads * self.bytes.max(bytes as u32));
        // Larger items than were tuned for get all the registers that they want.
        let resident = if bytes > 16 { 1 } else { resident };
        Tile { threads, items, resident, ahead, window, uses_tma }
    }

    /// The tile for a kernel whose threads each take a run of neighbours from shared memory. An element
    /// takes `bytes` there, in arrays of which the widest has `stride`; a thread takes `extra` more.
    #[inline]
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
    /// Halves the threads until shared memory has room for `bytes` for each element, and `extra` for each
    /// thread.
    #[inline]
    pub fn fit(mut self, bytes: usize, extra: usize) -> Self {
        while self.len() * bytes + self.threads as usize * extra > SHARED_BYTES
            && self.threads > WARP
        {
            self.threads = (self.threads / 2).next_multiple_of(WARP);
        }
        self
    }

    /// The elements in one tile.
    #[allow(clippy::len_without_is_empty)]
    #[inline]
    pub fn len(&self) -> usize {
        (self.threads * self.items) as usize
    }

    /// How many tiles it takes to cover `len` elements.
    #[inline]
    pub fn count(&self, len: usize) -> usize {
        len.div_ceil(self.len())
    }

    /// A launch of so many blocks.
    #[inline]
    pub fn grid(&self, blocks: usize) -> LaunchConfig {
        LaunchConfig::linear(blocks.saturating_mul(self.threads as usize), self.threads)
    }

    /// A launch of one block for each tile of `len` elements.
    #[inline]
    pub fn cover(&self, len: usize) -> LaunchConfig {
        self.grid(self.count(len))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_blocked_tile_has_whole_warps_and_fits_in_shared_memory(
            warps in 1..=8u32,
            per_thread in 4..=160u32,
            resident in 1..=5u32,
            bytes in 1..=256usize,
            extra in 0..=16usize,
        ) {
            let threads = warps * WARP;
            let shape =
                Shape { threads, bytes: per_thread, resident, ahead: 0, window: 8, uses_tma: false };
            let tile = shape.blocked(bytes, bytes, extra);
            prop_assert!(tile.threads.is_multiple_of(WARP) && tile.resident > 0);
            // `ItemMask` in C++ has a bit for each item.
            prop_assert!((1..=63).contains(&tile.items));
            prop_assert!(tile.len() * bytes + tile.threads as usize * extra <= SHARED_BYTES);
        }
    }
}
