//! Devices, streams, buffers, modules and checked launches. Use it through the `warpglass` crate.

mod error;
pub mod toolkit;

pub use error::{Error, ErrorKind, Result};
