//! GPU compute for Rust that tells you what went wrong.

pub use warpglass_runtime::*;
