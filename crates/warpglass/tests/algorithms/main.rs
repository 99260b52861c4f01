//! The algorithms, against the standard library.
//!
//! They run on virtual GPUs with warnings denied, under several seeds, or on the GPU that
//! `WARPGLASS_DEVICE` names. Those that need real hardware are ignored unless asked for.

// Each function given in C++ here is plain arithmetic on its arguments.
#![allow(clippy::undocumented_unsafe_blocks)]

#[macro_use]
mod cases;

mod block_order;
mod by_key;
mod functions;
mod gather;
mod histogram;
mod huge;
mod reduce;
mod resources;
mod scan;
mod search;
mod segmented;
mod select;
mod sort;
#[allow(dead_code)]
#[path = "../suite/support.rs"]
mod support;
mod values;
