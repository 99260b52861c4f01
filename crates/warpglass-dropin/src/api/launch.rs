//! Launches: from the program's ways of passing arguments to one packed buffer.

use std::sync::Arc;

use warpglass_vm::{self as vm, Launch, is_mapped};

use super::function::check_shared_memory_mode;
use super::{Context, Function, Stream};
use crate::backlog::Work;
use crate::boundary::{Failure, Result, entry_points, misuse, require, unsupported};
use crate::code::{Code, INVALID_HANDLE, INVALID_VALUE, LAUNCH_OUT_OF_RESOURCES};
use crate::driver::Driver;
use crate::graph::{Hints, KernelNode};
use crate::handle::Handle;
use crate::pointer::In;

/// `CUlaunchConfig`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Config {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub stream: Handle<Stream>,
    pub attributes: In<Attribute>,
    pub attribute_count: u32,
}

/// `CUlaunchAttribute`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Attribute {
    id: u32,
    padding: u32,
    value: [u32; 16],
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Arguments {
    /// `kernelParams`: the address of each value.
    pub each: In<In<u8>>,
    /// `extra`: pairs of a key and an address, which give a buffer that is packed already.
    pub extra: In<In<u8>>,
}

fn refusal(code: Code, kernel: &vm::Kernel, cause: String) -> Failure {
    misuse(code, format!("`{}` {cause}", kernel.display_name())).in_kernel(kernel.display_name())
}

impl Arguments {
    fn pack(self, kernel: &vm::Kernel) -> Result<Vec<u8>> {
        let mut packed = vec![0; kernel.parameters().last().map_or(0, |last| last.end)];
        if !self.extra.is_null() {
            require(self.each.is_null(), "pass `kernelParams` or `extra`, not both")?;
            return self.read_extra(kernel, &mut packed).map(|()| packed);
        }
        let count = kernel.parameters().len();
        for (index, place) in kernel.parameters().iter().enumerate() {
            // If the array is too short, this slot holds whatever follows it.
            let value = self.each.nth(index).ok();
            let value = value.filter(|value| is_mapped(value.address(), place.len() as u64));
            let missing = || {
                let cause = format!("takes {count} arguments, and slot {index} points to none");
                refusal(INVALID_VALUE, kernel, cause)
                    .help("`kernelParams` needs the address of each argument, not its value")
            };
            value.ok_or_else(missing)?.read_into(&mut packed[place.clone()])?;
        }
        Ok(packed)
    }

    fn read_extra(self, kernel: &vm::Kernel, packed: &mut [u8]) -> Result {
        let (mut buffer, mut given) = (In::NOTHING, 0);
        for key in (0..).step_by(2) {
            match self.extra.nth(key)?.address() {
                0 => break,
                1 => buffer = self.extra.nth(key + 1)?,
                2 => given = self.extra.nth(key + 1)?.cast::<usize>().get()?,
                _ => return require(false, "`extra` has an unknown key, or lacks its end"),
            }
        }
        let wanted = packed.len();
        let mismatch = |code| {
            let cause = format!("takes {wanted} bytes of arguments, and `extra` gives {given}");
            refusal(code, kernel, cause)
                .help("align each argument to its type, and leave out any padding after the last")
        };
        match given {
            _ if given > wanted => return Err(mismatch(LAUNCH_OUT_OF_RESOURCES)),
            _ if wanted == 0 => return Ok(()),
            0 => return Err(mismatch(INVALID_VALUE)),
            // The real driver launches it, and the kernel reads whatever was there.
            _ if given < wanted => mismatch(INVALID_VALUE).report(),
            _ => {}
        }
        buffer.read_into(&mut packed[..given])
    }
}

/// A launch that has been checked.
#[derive(Clone)]
pub struct Call {
    pub function: Handle<Function>,
    pub context: Handle<Context>,
    pub kernel: vm::Kernel,
    pub shape: Launch,
    pub packed: Arc<[u8]>,
}

impl Call {
    pub fn work(&self) -> Work {
        let Self { kernel, shape, packed, .. } = self.clone();
        Work::new(move |gpu, stream| {
            // As on hardware, what earlier kernels printed appears when a launch starts.
            gpu.flush();
            Ok(gpu.launch(&kernel, &shape, &packed, stream)?)
        })
    }
}

impl Driver {
    pub fn prepare(
        &mut self,
        function: Handle<Function>,
        shape: Launch,
        context: Handle<Context>,
        arguments: Arguments,
    ) -> Result<Call> {
        let function = match self.kernels.get(Handle::new(function.0)) {
            Ok(_) => self.function_in(Handle::new(function.0), context)?,
            Err(_) => function,
        };
        let Function { kernel, module, .. } = self.functions.get(function)?;
        let (kernel, module) = (kernel.clone(), *module);
        if self.modules.get(module)?.context != context {
            let cause = "was loaded in another context than the stream's".to_owned();
            return Err(refusal(INVALID_HANDLE, &kernel, cause)
                .help("load the module in each context that launches it"));
        }
        self.gpu.check_launch(&kernel, &shape)?;
        Ok(Call { packed: arguments.pack(&kernel)?.into(), function, context, kernel, shape })
    }
}

/// `overlaps` says whether it may start before the kernel ahead of it has ended.
fn launch(
    function: Handle<Function>,
    (shape, overlaps): (Launch, bool),
    stream: Handle<Stream>,
    arguments: Arguments,
) -> Result {
    let (mut driver, stream) = Driver::on(stream)?;
    let &Stream { context, priority, .. } = driver.streams.get(stream)?;
    match driver.prepare(function, shape, context, arguments) {
        Ok(call) if driver.capture_of(stream).is_none() => {
            driver.submit(stream, call.work()).map(drop)
        }
        Ok(call) => {
            if overlaps {
                driver.overlap_captured(stream)?;
            }
            let hints = Hints::new(shape.cooperative, priority);
            let node = KernelNode { call, kernel: Handle::NULL, hints };
            driver.submit_task(stream, node.task()).map(drop)
        }
        Err(failure) => {
            driver.capture_mut(stream).into_iter().for_each(|capture| capture.spoiled = true);
            Err(failure)
        }
    }
}

fn shape(grid: [u32; 3], block: [u32; 3], shared_bytes: u32, cooperative: bool) -> Launch {
    let mut launch = Launch::new(grid, block);
    (launch.shared_bytes, launch.cooperative) = (shared_bytes, cooperative);
    launch
}

/// Whether the attributes ask for a cooperative launch, and whether for one that overlaps the last.
fn manner(config: &Config) -> Result<(bool, bool)> {
    let (mut cooperative, mut overlaps) = (false, false);
    for index in 0..config.attribute_count as usize {
        let Attribute { id, value, .. } = config.attributes.nth(index)?;
        match id {
            2 => cooperative = value[0] != 0,
            4 if value[..3].iter().all(|&extent| extent <= 1) => {}
            4 => return Err(unsupported("thread block clusters")),
            6 => overlaps = value[0] != 0,
            7 | 12 => return Err(unsupported("events that a launch records")),
            13 if value[0] != 0 => return Err(unsupported("graph nodes that kernels update")),
            18 => check_shared_memory_mode(value[0])?,
            // Hints about caches, priorities and the sizes of clusters, which cannot change a result.
            0..=14 | 16 | 17 => {}
            _ => return Err(misuse(INVALID_VALUE, format!("there is no launch attribute {id}"))),
        }
    }
    Ok((cooperative, overlaps))
}

entry_points!(
    #[also(cuLaunchKernel_ptsz)]
    fn cuLaunchKernel(
        function: Handle<Function>,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        x: u32,
        y: u32,
        z: u32,
        shared: u32,
        stream: Handle<Stream>,
        each: In<In<u8>>,
        extra: In<In<u8>>,
    ) {
        let shape = shape([grid_x, grid_y, grid_z], [x, y, z], shared, false);
        launch(function, (shape, false), stream, Arguments { each, extra })
    }

    #[also(cuLaunchCooperativeKernel_ptsz)]
    fn cuLaunchCooperativeKernel(
        function: Handle<Function>,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        x: u32,
        y: u32,
        z: u32,
        shared: u32,
        stream: Handle<Stream>,
        each: In<In<u8>>,
    ) {
        let shape = shape([grid_x, grid_y, grid_z], [x, y, z], shared, true);
        launch(function, (shape, false), stream, Arguments { each, extra: In::NOTHING })
    }

    #[also(cuLaunchKernelEx_ptsz)]
    fn cuLaunchKernelEx(
        config: In<Config>,
        function: Handle<Function>,
        each: In<In<u8>>,
        extra: In<In<u8>>,
    ) {
        let config = config.get()?;
        let (cooperative, overlaps) = manner(&config)?;
        let shape = shape(config.grid, config.block, config.shared_bytes, cooperative);
        launch(function, (shape, overlaps), config.stream, Arguments { each, extra })
    }
);
