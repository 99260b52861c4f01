//! How many blocks of a kernel are resident together.

use warpglass_vm::{self as vm, profile};

use super::Function;
use crate::boundary::{Result, entry_points, known_flags, require};
use crate::code::INVALID_VALUE;
use crate::driver::Driver;
use crate::handle::Handle;
use crate::pointer::Out;

/// The sizes, in KiB, that a multiprocessor's shared memory can be set to.
const CARVEOUTS: [u64; 10] = [0, 8, 16, 32, 64, 100, 132, 164, 196, 228];

/// Gives the dynamic shared memory that a block of so many threads needs.
type SharedBySize = unsafe extern "C" fn(threads: i32) -> u64;

struct Calculator {
    kernel: vm::Kernel,
    carveout: i32,
}

impl Calculator {
    /// The driver is not kept locked, as a calculation may call the program back.
    fn new(function: Handle<Function>) -> Result<Self> {
        let mut driver = Driver::working()?;
        let function = driver.function_or_kernel(function, Handle::NULL)?;
        Ok(Self { kernel: function.kernel.clone(), carveout: function.carveout })
    }

    /// The shared memory of a multiprocessor: the preferred size, unless one block needs more.
    fn shared_capacity(&self, block_needs: u64) -> u64 {
        let all = u64::from(profile::SHARED_PER_MULTIPROCESSOR);
        let preferred = u64::try_from(self.carveout).map_or(all, |percent| all * percent / 100);
        let mut sizes = CARVEOUTS.into_iter().map(|kib| kib << 10);
        sizes.find(|&size| size >= preferred.max(block_needs)).unwrap_or(all)
    }

    fn blocks(&self, threads: i32, dynamic_shared: u64) -> Result<u32> {
        require(threads > 0, "a block must have at least one thread")?;
        let (attributes, threads) = (self.kernel.attributes(), threads as u32);
        if threads > profile::MAX_THREADS_PER_BLOCK
            || dynamic_shared > attributes.max_dynamic_shared_bytes.into()
        {
            return Ok(0);
        }
        let needs =
            profile::shared_footprint(dynamic_shared + u64::from(attributes.static_shared_bytes));
        let by_shared = (self.shared_capacity(needs) / needs) as u32;
        Ok(self.kernel.blocks_per_multiprocessor(threads, dynamic_shared).min(by_shared))
    }
}

entry_points!(
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks: Out<u32>,
        function: Handle<Function>,
        threads: i32,
        shared: u64,
    ) {
        blocks.set(Calculator::new(function)?.blocks(threads, shared)?)
    }

    fn cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        blocks: Out<u32>,
        function: Handle<Function>,
        threads: i32,
        shared: u64,
        flags: u32,
    ) {
        known_flags(flags, 1)?;
        cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared)
    }

    fn cuOccupancyMaxPotentialBlockSize(
        grid: Out<u32>,
        block: Out<u32>,
        function: Handle<Function>,
        shared_by_size: Option<SharedBySize>,
        shared: u64,
        limit: i32,
    ) {
        let calculator = Calculator::new(function)?;
        require(limit >= 0, "the limit on a block's size cannot be negative")?;
        let most = calculator.kernel.attributes().max_threads_per_block;
        let most = if limit == 0 { most } else { most.min(limit as u32) };
        // Of the sizes that keep most threads resident, the largest.
        let (mut best_blocks, mut best_threads) = (0, 0);
        for threads in (1..=most.div_ceil(32)).rev().map(|warps| most.min(warps * 32)) {
            // SAFETY: the program gave this function to be called with a block's size.
            let shared = shared_by_size.map_or(shared, |ask| unsafe { ask(threads as i32) });
            let blocks = calculator.blocks(threads as i32, shared)?;
            if blocks * threads > best_blocks * best_threads {
                (best_blocks, best_threads) = (blocks, threads);
            }
        }
        grid.set(best_blocks * profile::MULTIPROCESSORS).and(block.set(best_threads))
    }

    fn cuOccupancyMaxPotentialBlockSizeWithFlags(
        grid: Out<u32>,
        block: Out<u32>,
        function: Handle<Function>,
        shared_by_size: Option<SharedBySize>,
        shared: u64,
        limit: i32,
        flags: u32,
    ) {
        known_flags(flags, 1)?;
        cuOccupancyMaxPotentialBlockSize(grid, block, function, shared_by_size, shared, limit)
    }

    fn cuOccupancyAvailableDynamicSMemPerBlock(
        bytes: Out<u64>,
        function: Handle<Function>,
        blocks: i32,
        threads: i32,
    ) {
        let calculator = Calculator::new(function)?;
        require(blocks > 0, "the number of blocks must be positive")?;
        if blocks as u32 > calculator.blocks(threads, 0)? {
            return Err(INVALID_VALUE.into());
        }
        // The real driver leaves out the 1 KiB that it keeps for each block, too.
        let attributes = calculator.kernel.attributes();
        let share = calculator.shared_capacity(1) / blocks as u64 / 128 * 128;
        let dynamic = share.saturating_sub(attributes.static_shared_bytes.into());
        bytes.set(dynamic.min(attributes.max_dynamic_shared_bytes.into()))
    }
);
