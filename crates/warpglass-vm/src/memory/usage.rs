//! What is known of how an allocation has been written, by which its unwritten parts are judged.

use std::sync::Arc;

use super::KernelInfo;
use crate::Site;

/// A number that a kernel compares its threads' indices with.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Bound {
    /// The word at this offset of its arguments.
    Argument(u32),
    Constant(u32),
}

/// Which index an address depends on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Indexing {
    #[default]
    None,
    ByBlock,
    ByThread,
}

/// A launch that was given an allocation to write to.
#[derive(Debug)]
pub(crate) struct Writer {
    pub kernel: Box<dyn KernelInfo>,
    pub site: Site,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub arguments: Box<[u8]>,
    pub bounds: Arc<[Bound]>,
}

impl Writer {
    /// Whether the kernel was passed this number.
    pub fn was_told(&self, number: u64) -> bool {
        let words = self.arguments.as_chunks().0.iter();
        number != 0 && words.map(|&word| u32::from_le_bytes(word)).any(|it| u64::from(it) == number)
    }

    /// Whether the kernel guards an index with this number, and so means to cover that many elements.
    pub fn has_bound(&self, number: u64) -> bool {
        let value = |bound: &Bound| match *bound {
            Bound::Argument(offset) => {
                Some(u32::from_le_bytes(*self.arguments.get(offset as usize..)?.first_chunk()?))
            }
            Bound::Constant(word) => Some(word),
        };
        self.bounds.iter().filter_map(value).any(|it| u64::from(it) == number)
    }

    /// How many threads the grid has along each axis.
    pub fn extents(&self) -> [u64; 3] {
        [0, 1, 2].map(|axis| u64::from(self.grid[axis]) * u64::from(self.block[axis]))
    }
}

/// Rows that the driver has laid out, in bytes.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Pitch {
    pub width: u64,
    pub pitch: u64,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Usage {
    /// How many kernels had been launched when it was made.
    pub launches_before: u64,
    pub pitch: Option<Pitch>,
    /// The last.
    pub writer: Option<Arc<Writer>>,
    /// The sizes of its writers' stores, as a union of powers of two.
    pub store_sizes: u8,
    /// Whether the data has chosen which of its elements are written.
    pub is_sparse: bool,
    /// The finest of its writers'.
    pub indexing: Indexing,
    /// The most blocks that a writer has had.
    pub blocks: u64,
    /// The lowest offset that a writer's pointer has had.
    pub start: u64,
}

impl Usage {
    /// Whether its writers ignore their threads' indices, as for a string or a struct of results.
    pub fn is_serial(&self) -> bool {
        self.writer.is_some() && self.indexing == Indexing::None
    }

    /// Adds what is known of a later writer.
    pub fn merge(&mut self, later: &Self) {
        if later.writer.is_some() && (self.writer.is_none() || later.start < self.start) {
            self.start = later.start;
        }
        self.writer = later.writer.clone().or(self.writer.take());
        self.store_sizes |= later.store_sizes;
        self.is_sparse |= later.is_sparse;
        self.indexing = self.indexing.max(later.indexing);
        self.blocks = self.blocks.max(later.blocks);
    }

    /// Notes that it has been given some of another allocation's unwritten bytes.
    pub fn inherit(&mut self, source: &Self) {
        self.launches_before = self.launches_before.min(source.launches_before);
        self.merge(source);
    }
}
