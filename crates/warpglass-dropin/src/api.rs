//! The entry points. Each checks its arguments in the order that the real driver does.

mod attributes;
mod context;
mod copy;
mod device;
mod event;
mod function;
mod graph;
mod host_memory;
mod launch;
mod library;
mod lookup;
mod memory;
mod module;
mod occupancy;
mod pointer_query;
mod pool;
mod stream;
mod stream_hints;

pub use context::Context;
pub use event::Event;
pub use function::Function;
pub use graph::{Executable, Graph, Node};
pub use library::{Kernel, Library};
pub use memory::Record;
pub use module::Module;
pub use pool::{GraphMemory, Pool};
pub use stream::Stream;

/// The CUDA version that the driver reports: 13.0.
const VERSION: i32 = 13_000;
