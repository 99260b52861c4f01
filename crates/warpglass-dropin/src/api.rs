//! The entry points. Each checks its arguments in the order that the real driver does.

pub mod attributes;
pub mod batch;
pub mod context;
pub mod copy;
pub mod device;
pub mod event;
pub mod function;
pub mod graph;
pub mod host_memory;
pub mod jit;
pub mod launch;
pub mod library;
pub mod link;
pub mod lookup;
pub mod managed;
pub mod memory;
pub mod module;
pub mod occupancy;
pub mod pointer_query;
pub mod pool;
pub mod stream;
pub mod stream_hints;
pub mod values;

pub use context::Context;
pub use event::Event;
pub use function::Function;
pub use library::{Kernel, Library};
pub use memory::Record;
pub use module::Module;
pub use pool::Pool;
pub use stream::Stream;

/// The CUDA version that the driver reports: 13.0.
pub const VERSION: i32 = 13_000;
