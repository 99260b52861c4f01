//! Checks a launch against the device's limits, then runs it.

use super::{Gpu, Stream};
use crate::{Error, Finding, Kernel, Kind, Result, Status, exec, profile};

/// The shape of a launch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Launch {
    /// Blocks on each axis.
    pub grid: [u32; 3],
    /// Threads of a block on each axis.
    pub block: [u32; 3],
    /// Bytes of dynamic shared memory.
    pub shared_bytes: u32,
    /// Whether all blocks must be resident together, so that the grid can synchronise.
    pub cooperative: bool,
}

impl Launch {
    /// An ordinary launch with no dynamic shared memory.
    pub fn new(grid: [u32; 3], block: [u32; 3]) -> Self {
        Self { grid, block, shared_bytes: 0, cooperative: false }
    }

    pub(crate) fn threads(&self) -> u32 {
        self.block.iter().fold(1, |product, &extent| product.saturating_mul(extent))
    }

    pub(crate) fn blocks(&self) -> u64 {
        self.grid.iter().fold(1, |product, &extent| product.saturating_mul(extent.into()))
    }

    fn check(&self, kernel: &Kernel) -> std::result::Result<(), (Status, String)> {
        let invalid = |message| Err((Status::InvalidValue, message));
        for (what, extents, limits) in
            [("grid", self.grid, profile::MAX_GRID), ("block", self.block, profile::MAX_BLOCK)]
        {
            for ((axis, extent), limit) in "xyz".chars().zip(extents).zip(limits) {
                if !(1..=limit).contains(&extent) {
                    return invalid(format!(
                        "the {what}'s {axis} extent is {extent}; it must be from 1 to {limit}"
                    ));
                }
            }
        }
        let (attributes, threads) = (kernel.attributes(), self.threads());
        if threads > attributes.launch_bound {
            return invalid(format!(
                "a block has {threads} threads, and this kernel allows {}",
                attributes.launch_bound
            ));
        }
        if let Some(required) = attributes.required_block.filter(|&required| required != self.block)
        {
            return invalid(format!(
                "the block is {:?}, and this kernel requires {required:?}",
                self.block
            ));
        }
        if threads > attributes.max_threads_per_block {
            let message = format!(
                "{threads} threads of {} registers each do not fit in a block; use at most {}",
                attributes.registers, attributes.max_threads_per_block
            );
            return Err((Status::LaunchOutOfResources, message));
        }
        if self.shared_bytes > attributes.max_dynamic_shared_bytes {
            return invalid(format!(
                "the launch asks for {} bytes of dynamic shared memory, and the kernel's limit is {}; raise the limit first",
                self.shared_bytes, attributes.max_dynamic_shared_bytes
            ));
        }
        let resident = kernel.blocks_per_multiprocessor(threads, self.shared_bytes.into())
            * profile::MULTIPROCESSORS;
        if self.cooperative && self.blocks() > resident.into() {
            let message = format!(
                "a cooperative launch has {} blocks, and only {resident} can be resident together",
                self.blocks()
            );
            return Err((Status::CooperativeLaunchTooLarge, message));
        }
        Ok(())
    }
}

impl Gpu {
    /// Runs a kernel. `arguments` is packed as [`Kernel::parameters`] says.
    ///
    /// # Errors
    ///
    /// If the launch is refused. A fault while it runs comes from the next synchronisation.
    pub fn launch(
        &self,
        kernel: &Kernel,
        launch: &Launch,
        arguments: &[u8],
        stream: Stream,
    ) -> Result<()> {
        self.call(|state| {
            state.streams.check(stream)?;
            let refuse = |(status, message): (Status, String)| {
                let mut finding = Finding::new(
                    Kind::ApiMisuse,
                    format!("cannot launch `{}`: {message}", kernel.display_name()),
                );
                finding.kernel = Some(kernel.display_name());
                Error::found(status, finding)
            };
            if !kernel.is_loaded() {
                return Err(refuse((
                    Status::InvalidHandle,
                    "its module has been unloaded".to_owned(),
                )));
            }
            launch.check(kernel).map_err(refuse)?;
            let expected = kernel.parameters().last().map_or(0, |last| last.end);
            if arguments.len() < expected {
                let message = format!(
                    "it takes {expected} bytes of arguments, and {} were passed",
                    arguments.len()
                );
                return Err(refuse((Status::InvalidValue, message)));
            }
            if state.fault.is_none() {
                let outcome = exec::run(kernel, launch, arguments, &mut state.heap, &self.config)?;
                state.printed.extend(outcome.printed);
                state.fault = outcome.fault.inspect(|fault| self.report(fault));
            }
            Ok(())
        })
    }
}
