//! The device that the virtual GPU behaves as: one H100 with 80 GB, under a CUDA 13.0 driver.

use warpglass_ptx::Version;

/// The name that it gives.
pub const NAME: &str = "Warpglass virtual H100";
/// Major and minor.
pub const COMPUTE_CAPABILITY: (u32, u32) = (9, 0);
/// The newest PTX whose whole grammar it knows. It also loads later minor versions, and takes what
/// it cannot read in those to be new, not wrong.
pub const PTX_VERSION: Version = Version { major: 9, minor: 0 };
/// Bytes of device memory.
pub const MEMORY: u64 = 85_017_493_504;
/// Streaming multiprocessors.
pub const MULTIPROCESSORS: u32 = 132;
/// Threads in a block.
pub const MAX_THREADS_PER_BLOCK: u32 = 1024;
/// A block's extent on each axis.
pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
/// A grid's extent on each axis.
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
/// Bytes of shared memory that a block has without opting in to more.
pub const SHARED_PER_BLOCK: u32 = 48 << 10;
/// Bytes of shared memory that a block can opt in to.
pub const SHARED_PER_BLOCK_OPT_IN: u32 = 227 << 10;
/// Bytes of shared memory on one multiprocessor.
pub const SHARED_PER_MULTIPROCESSOR: u32 = 228 << 10;
/// Bytes of constant memory in a module.
pub const CONSTANT_MEMORY: u32 = 64 << 10;
/// Bytes of local memory for a thread.
pub const LOCAL_PER_THREAD: u32 = 512 << 10;
/// Bytes that kernels can take with `malloc`, unless another limit is set.
pub const MALLOC_HEAP: u64 = 8 << 20;
/// Bytes of arguments to a kernel.
pub const MAX_PARAMETER_BYTES: u32 = 32764;
/// Registers on one multiprocessor, and for one block.
pub const REGISTERS: u32 = 64 << 10;

/// How many warps of a kernel with this many registers a thread fit on one multiprocessor.
pub fn warps_for_registers(registers: u32) -> u32 {
    // Each of four partitions hands out its registers in units of 256 a warp.
    let per_warp = (registers.clamp(1, 255) * 32).next_multiple_of(256);
    (REGISTERS / 4 / per_warp * 4).min(64)
}

/// The shared memory that a block takes up, with the 1 KiB that the driver keeps in each.
pub fn shared_footprint(shared_bytes: u64) -> u64 {
    (shared_bytes.min(1 << 32) + 1024).next_multiple_of(128)
}

/// How many blocks can be resident on one multiprocessor.
pub fn blocks_per_multiprocessor(threads: u32, registers: u32, shared_bytes: u64) -> u32 {
    let by_warps = warps_for_registers(registers) / threads.div_ceil(32).max(1);
    let by_shared = u64::from(SHARED_PER_MULTIPROCESSOR) / shared_footprint(shared_bytes);
    by_warps.min(by_shared as u32).min(32)
}
