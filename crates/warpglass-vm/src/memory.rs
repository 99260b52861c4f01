//! The virtual GPU's addresses, and the host memory behind them.
//!
//! Device addresses are made up, so that allocations can stand far apart and a freed address need
//! not come back: an access that misses its allocation then hits nothing, and can be put down to
//! the nearest one. Pinned and managed memory keep their host addresses, as on hardware. Shared,
//! local, constant and parameter addresses have 32 bits, and each variable stands alone in a
//! [`Window`].

mod backing;
mod heap;
mod miss;
mod window;

pub(crate) use heap::Heap;
pub use heap::{Allocation, MemoryKind};
pub(crate) use miss::{Miss, Object, Verb};
pub(crate) use window::{Extent, Window};

/// Function pointers are this plus 16 times the function's index.
pub(crate) const CODE_BASE: u64 = 0x0c00_0000_0000;
/// Added to a kernel parameter's address to make it generic.
pub(crate) const PARAM_BASE: u64 = 0x0d00_0000_0000;
/// Added to a local address to make it generic.
pub(crate) const LOCAL_BASE: u64 = 0x0e00_0000_0000;
/// Added to a shared address to make it generic.
pub(crate) const SHARED_BASE: u64 = 0x0f00_0000_0000;
/// Device allocations. Linux puts none of a process's own memory here.
pub(crate) const DEVICE_RANGE: std::ops::Range<u64> = 0x1000_0000_0000..0x5000_0000_0000;
