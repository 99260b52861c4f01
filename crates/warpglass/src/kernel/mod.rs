//! Kernels written in Rust. `use warpglass::kernel::*` brings in all that one needs.
//!
//! ```
//! use warpglass::kernel::*;
//!
//! #[kernel]
//! fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
//!     let i = global_idx().x;
//!     if i < y.len() {
//!         y[i] += a * x[i];
//!     }
//! }
//!
//! let stream = warpglass::Device::new()?.stream();
//! let (x, mut y) = (stream.upload(&[1.0, 2.0, 3.0])?, stream.zeros(3)?);
//! saxpy::launch(&stream, LaunchConfig::linear(3, 128), 2.0, &x, &mut y)?;
//! assert_eq!(stream.download(&y)?, [2.0, 4.0, 6.0]);
//! # Ok::<(), warpglass::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | write a kernel, and what it calls | [`#[kernel]`](macro@kernel), [`#[device]`](macro@device) |
//! | find a thread's place | [`global_idx`], [`thread_idx`], [`block_idx`], [`block_dim`], [`lane_idx`] |
//! | work together in a block | [`shared!`], [`sync_threads`] |
//! | work together in a warp | [`shuffle`], [`shuffle_down`], [`ballot`], [`Lanes`] |
//! | work together in a grid | [`atomic`], [`fence`] |
//! | move 16 bytes at once | [`load_vector`], [`store_vector`] |
//! | be generic over numbers | [`Scalar`], [`Float`], [`Integer`] |
//!
//! `docs/kernels.md` says which parts of Rust a kernel can use. On the CPU, the functions here act as
//! they would for the only thread of a launch.

mod atomics;
pub(crate) mod compile;
pub(crate) mod describe;
pub(crate) mod launch;
pub(crate) mod memory;
mod number;
mod thread;
mod warp;

pub use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};

pub use warpglass_macros::{device, kernel};

pub use self::atomics::{Atomic, AtomicInteger, AtomicNumber, Scope, atomic, fence};
pub use self::describe::{DeviceFunction, Value};
pub use self::launch::{Input, Output};
pub use self::memory::{Rows, load_vector, store_vector};
pub use self::number::{Float, Integer, Scalar, max, min};
pub use self::thread::{
    Index3, block_dim, block_idx, global_dim, global_idx, grid_dim, thread_idx,
};
pub use self::thread::{sync_threads, sync_threads_count};
pub use self::warp::{Lanes, active_lanes, ballot, lane_idx, sync_warp, vote_all, vote_any};
pub use self::warp::{shuffle, shuffle_down, shuffle_up, shuffle_xor, warp_idx, warp_size};
#[doc(inline)]
pub use crate::__shared as shared;
#[doc(no_inline)]
pub use crate::LaunchConfig;
