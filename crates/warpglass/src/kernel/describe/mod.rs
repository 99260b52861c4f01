//! What `#[kernel]` and `#[device]` say of a function: its [syntax], and the [`Facts`] that only rustc
//! knows. Together they are the typed form from which [`compile`](super::compile) starts.

mod dispatch;
mod facts;
mod slot;
pub mod syntax;
mod types;
mod value;

pub use self::dispatch::*;
pub use self::facts::*;
pub use self::slot::*;
pub use self::types::*;
pub use self::value::Value;
