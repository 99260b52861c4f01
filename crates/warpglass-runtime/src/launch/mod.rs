//! Checked launches.

mod args;
mod config;
mod kernel;
mod signature;

use std::borrow::Cow;

use self::args::Raw;
pub use self::args::{Arg, ArgList, Args, Reaching};
pub use self::config::{Dim3, LaunchConfig};
pub use self::kernel::Kernel;
pub(crate) use self::kernel::{Entry, volume};
pub(crate) use self::signature::Parameter;
use crate::backend::{Command, Launch};
use crate::context::Use;
use crate::scratch::with_scratch;
use crate::{Result, Stream};

/// Packed arguments of up to this size, which is all that CUDA 12.0 allows, stay on the stack.
const INLINE_BYTES: usize = 4096;
/// As do the records of this many arguments.
const INLINE_USES: usize = 64;

impl Stream {
    /// Queues a kernel, without blocking.
    ///
    /// `args` is a tuple or an [`&Args`](Args). It is checked against the kernel's signature: the
    /// count, each scalar and pointee type, constness, alignment and the fields of structs.
    /// `config` is checked against the limits of the device and the kernel. An empty grid launches
    /// nothing.
    ///
    /// ```
    /// # use warpglass::{Device, LaunchConfig};
    /// # let device = Device::new()?;
    /// # let stream = device.stream();
    /// let source = "__global__ void scale(float* x, float factor, int n) {
    ///     int i = blockIdx.x * blockDim.x + threadIdx.x;
    ///     if (i < n) x[i] *= factor;
    /// }";
    /// let scale = device.compile(source)?.kernel("scale")?;
    /// let mut x = stream.upload(&[1.0f32, 2.0, 3.0])?;
    /// // SAFETY: `x` has the 3 elements that the kernel is told of.
    /// unsafe { stream.launch(&scale, LaunchConfig::linear(3, 128), (&mut x, 2.5f32, 3)) }?;
    /// assert_eq!(stream.download(&x)?, [2.5, 5.0, 7.5]);
    /// # Ok::<(), warpglass::Error>(())
    /// ```
    ///
    /// # Safety
    /// No signature proves that a kernel stays in bounds. It must touch no memory but its own
    /// variables and what it is given, and must not write what it is given by `&`. If the stream is
    /// capturing a graph, that must hold for every replay, whatever the buffers then contain. The
    /// virtual GPU stops a kernel that leaves its allocations, and says where.
    ///
    /// # Errors
    /// [`TypeMismatch`](crate::ErrorKind::TypeMismatch) or
    /// [`LaunchLimit`](crate::ErrorKind::LaunchLimit), before anything runs.
    #[inline]
    pub unsafe fn launch(
        &self,
        kernel: &Kernel,
        config: LaunchConfig,
        args: impl ArgList,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the kernel.
        args.with(|args, more| unsafe { self.launch_raw(kernel, &config, args, more) })
    }

    unsafe fn launch_raw(
        &self,
        kernel: &Kernel,
        config: &LaunchConfig,
        args: &[Raw<'_>],
        dependencies: &[Use<'_>],
    ) -> Result<()> {
        let kernel = &*kernel.0;
        let signature = &kernel.signature;
        signature.check(kernel.module.unit.as_ref(), args)?;
        let (grid, block, shared_bytes) = kernel.check(config)?;

        let code = (&kernel.module.resource, kernel.module.launch_access);
        let first_uses = |index: usize| dependencies.get(index).copied().unwrap_or(code);
        let mut used = dependencies.len() + 1;
        with_scratch::<INLINE_USES, _, _>(used + args.len(), first_uses, |uses| {
            with_scratch::<INLINE_BYTES, _, _>(
                signature.size,
                |_| 0,
                |packed| {
                    for (arg, &offset) in args.iter().zip(&signature.offsets) {
                        if let Some(memory) = arg.pack(&mut packed[offset..]) {
                            uses[used] = memory;
                            used += 1;
                        }
                    }
                    let launch = Launch {
                        function: kernel.function,
                        grid,
                        block,
                        shared_bytes,
                        cooperative: config.cooperative,
                        arguments: Cow::Borrowed(packed),
                        offsets: Cow::Borrowed(&signature.offsets),
                    };
                    let command = [Command::Launch(launch)];
                    let commands = if config.is_empty() { &[][..] } else { &command };
                    // SAFETY: the caller vouches that the kernel touches only what `uses` names.
                    unsafe { self.submit(commands, &uses[..used]) }
                },
            )
        })
    }
}
