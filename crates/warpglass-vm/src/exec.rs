//! Runs a kernel.

use crate::memory::Heap;
use crate::{Config, Error, Finding, Kernel, Kind, Launch, Result, Status};

/// What a launch that was not refused leaves behind.
pub(crate) struct Outcome {
    pub printed: Vec<u8>,
    pub fault: Option<Error>,
}

pub(crate) fn run(_: &Kernel, _: &Launch, _: &[u8], _: &mut Heap, _: &Config) -> Result<Outcome> {
    Err(Error::found(
        Status::NotSupported,
        Finding::new(Kind::Unsupported, "kernels cannot be executed yet"),
    ))
}
