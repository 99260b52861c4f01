//! The scratch memory that a table keeps. Operations that use it run one after another.

use crate::algo::scratch;
use crate::{Buffer, Result, Stream};

/// `piece` in `batch.cuh`.
pub const PIECE: usize = 256;

/// Its arrays have an element for each key of a batch, in the sorted order.
pub struct Scratch {
    pub hashes: Buffer<u64>,
    pub positions: Buffer<u32>,
    pub slots: Buffer<u32>,
    pub scores: Buffer<u64>,
    pub marks: Buffer<u64>,
    pub evicted: Buffer<[u64; 2]>,
    pub weights: Buffer<u128>,
    pub pieces: Buffer<u8>,
    pub workspace: Buffer<u8>,
}

impl Scratch {
    pub fn new<V>(stream: &Stream, len: usize, dimension: usize) -> Result<Self> {
        let sort = scratch::sort_pairs::<u64, u32>(stream, len);
        Ok(Self {
            hashes: stream.alloc(len)?,
            positions: stream.alloc(len)?,
            slots: stream.alloc(len)?,
            scores: stream.alloc(len)?,
            marks: stream.alloc(len)?,
            evicted: stream.alloc(len)?,
            weights: stream.alloc(len)?,
            pieces: stream.alloc(len / PIECE * dimension * size_of::<V>().max(4))?,
            workspace: stream.alloc(sort.max(scratch::scan::<u128>(stream, len)))?,
        })
    }

    pub fn fit<V>(&mut self, stream: &Stream, len: usize, dimension: usize) -> Result<()> {
        if len > self.hashes.len() {
            *self = Self::new::<V>(stream, len.next_power_of_two(), dimension)?;
        }
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        64 * self.hashes.len() + self.pieces.len() + self.workspace.len()
    }
}
