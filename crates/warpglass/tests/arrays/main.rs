//! Arrays beside `ndarray` and NumPy's recorded answers, on the default device.

mod cases;
mod expressions;
mod files;
mod graphs;
mod interop;
mod numpy;
mod properties;
mod ranges;
mod refusals;
mod saving;
#[allow(dead_code, clippy::undocumented_unsafe_blocks)]
#[path = "../suite/support.rs"]
mod support;
mod writes;
