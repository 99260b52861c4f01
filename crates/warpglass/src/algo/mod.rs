//! Parallel algorithms. They are safe, run on every device, and use only Warpglass's public API.

mod number;
mod reduce;

pub use number::Number;
pub use reduce::{Max, Min, Operator, Sum, reduce, reduce_into};
