//! Kernels: launches, attributes, occupancy and libraries.

use std::cell::RefCell;
use std::ffi::c_char;
use std::mem::ManuallyDrop;

use warpglass_vm::profile;

use super::registry::{self, function};
use super::status::{INVALID_CONFIGURATION, MISSING_CONFIGURATION, remember};
use super::{as_in_driver, runtime_calls};
use crate::api::Stream;
use crate::api::function::*;
use crate::api::launch::{Attribute, Config, cuLaunchCooperativeKernel, cuLaunchKernelEx};
use crate::api::library::*;
use crate::api::occupancy::*;
use crate::boundary::{self, Result, misuse};
use crate::code::{Code, INVALID_VALUE, SUCCESS};
use crate::handle::Handle;
use crate::pointer::{In, Out, Text};

/// `dim3`, which is passed by value.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Dimensions(pub [u32; 3]);

/// `cudaLaunchConfig_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Configuration {
    grid: Dimensions,
    block: Dimensions,
    shared_bytes: u64,
    stream: Handle<Stream>,
    attributes: In<Attribute>,
    attribute_count: u32,
}

/// `cudaFuncAttributes`, without the reserved words at its end.
#[repr(C)]
pub struct Attributes {
    sizes: [u64; 3],
    numbers: [i32; 15],
}

thread_local! {
    /// What `<<<...>>>` has given for calls whose arguments are still being evaluated. This has no
    /// destructor, so it still works in a program's exit handlers.
    static PENDING: RefCell<ManuallyDrop<Vec<Configuration>>> =
        const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

impl Configuration {
    fn new(grid: Dimensions, block: Dimensions, shared_bytes: u64, stream: Handle<Stream>) -> Self {
        Self { grid, block, shared_bytes, stream, attributes: In::NOTHING, attribute_count: 0 }
    }

    fn launch(self, symbol: u64, arguments: In<In<u8>>) -> Result {
        let Self { grid, block, shared_bytes, stream, attributes, attribute_count } = self;
        let (grid, block, shared_bytes) = (grid.0, block.0, narrow(shared_bytes));
        let config = Config { grid, block, shared_bytes, stream, attributes, attribute_count };
        let function = function(symbol)?;
        In::lend(&config, |config| cuLaunchKernelEx(config, function, arguments, In::NOTHING))
    }

    /// Version 12 has a code of its own for a grid or block that no kernel could have.
    fn launch_as_12(self, symbol: u64, arguments: In<In<u8>>) -> Result {
        let fits = |extents: [u32; 3], limits: [u32; 3]| {
            extents.iter().zip(limits).all(|(extent, limit)| (1..=limit).contains(extent))
        };
        let is_possible = fits(self.grid.0, profile::MAX_GRID)
            && fits(self.block.0, profile::MAX_BLOCK)
            && self.block.0.iter().product::<u32>() <= profile::MAX_THREADS_PER_BLOCK;
        self.launch(symbol, arguments).map_err(|mut failure| {
            if failure.code == INVALID_VALUE && !is_possible {
                failure.code = INVALID_CONFIGURATION;
            }
            failure
        })
    }
}

/// An empty list holds no memory, so a thread that ends leaks none.
fn take_pending() -> Option<Configuration> {
    PENDING.with_borrow_mut(|pending| pending.pop().inspect(|_| pending.shrink_to_fit()))
}

/// The driver's number for a `cudaFuncAttribute`.
fn in_driver(attribute: i32) -> i32 {
    if attribute == 16 { SHARED_MEMORY_MODE } else { attribute }
}

/// A size that is too large stays too large.
fn narrow(bytes: u64) -> u32 {
    bytes.try_into().unwrap_or(u32::MAX)
}

#[unsafe(export_name = "warpglass___cudaPushCallConfiguration")]
extern "C" fn push(grid: Dimensions, block: Dimensions, shared: u64, on: Handle<Stream>) -> Code {
    PENDING.with_borrow_mut(|pending| pending.push(Configuration::new(grid, block, shared, on)));
    SUCCESS
}

#[unsafe(export_name = "warpglass___cudaPopCallConfiguration")]
extern "C" fn pop(
    grid: Out<Dimensions>,
    block: Out<Dimensions>,
    shared: Out<u64>,
    stream: Out<Handle<Stream>>,
) -> Code {
    remember(boundary::enter("", || {
        let given = take_pending().ok_or_else(|| {
            misuse(MISSING_CONFIGURATION, "a kernel was called like a function of the host")
                .help("launch it with `kernel<<<grid, block>>>(...)`, also through a pointer")
        })?;
        grid.set(given.grid).and(block.set(given.block))?;
        shared.set(given.shared_bytes).and(stream.set(given.stream))
    }))
}

/// Generated code asks once, and keeps the answer for `__cudaLaunchKernel` alone. Giving it the
/// function's address back leaves each launch to succeed or fail by itself.
#[unsafe(export_name = "warpglass___cudaGetKernel")]
extern "C" fn kernel_for_launches(out: Out<u64>, symbol: u64) -> Code {
    out.offer(symbol);
    SUCCESS
}

as_in_driver!(runtime_calls:
    cudaLibraryLoadData => cuLibraryLoadData(
        out: Out<Handle<Library>>, start: In<u8>, keys: In<u32>, values: Out<usize>, count: u32,
        options: In<u32>, option_values: usize, option_count: u32,
    );
    cudaLibraryLoadFromFile => cuLibraryLoadFromFile(
        out: Out<Handle<Library>>, path: Text, keys: In<u32>, values: Out<usize>, count: u32,
        options: In<u32>, option_values: usize, option_count: u32,
    );
    cudaLibraryUnload => cuLibraryUnload(library: Handle<Library>);
    cudaLibraryGetKernel =>
        cuLibraryGetKernel(out: Out<Handle<Kernel>>, library: Handle<Library>, name: Text);
    cudaLibraryGetKernelCount => cuLibraryGetKernelCount(count: Out<u32>, library: Handle<Library>);
    cudaLibraryEnumerateKernels =>
        cuLibraryEnumerateKernels(out: Out<Handle<Kernel>>, room: u32, library: Handle<Library>);
    cudaLibraryGetGlobal =>
        cuLibraryGetGlobal(address: Out<u64>, bytes: Out<u64>, library: Handle<Library>, name: Text);
    cudaLibraryGetManaged =>
        cuLibraryGetManaged(address: Out<u64>, bytes: Out<u64>, library: Handle<Library>, name: Text);
);

runtime_calls!(
    #[also(cudaLaunchKernel_ptsz)]
    fn cudaLaunchKernel(
        symbol: u64,
        grid: Dimensions,
        block: Dimensions,
        arguments: In<In<u8>>,
        shared: u64,
        stream: Handle<Stream>,
    ) {
        Configuration::new(grid, block, shared, stream).launch(symbol, arguments)
    }

    #[also(cudaLaunchKernel_12_ptsz)]
    fn cudaLaunchKernel_12(
        symbol: u64,
        grid: Dimensions,
        block: Dimensions,
        arguments: In<In<u8>>,
        shared: u64,
        stream: Handle<Stream>,
    ) {
        Configuration::new(grid, block, shared, stream).launch_as_12(symbol, arguments)
    }

    #[also(cudaLaunchKernelExC_ptsz)]
    fn cudaLaunchKernelExC(given: In<Configuration>, symbol: u64, arguments: In<In<u8>>) {
        given.get()?.launch(symbol, arguments)
    }

    #[also(cudaLaunchKernelExC_12_ptsz)]
    fn cudaLaunchKernelExC_12(given: In<Configuration>, symbol: u64, arguments: In<In<u8>>) {
        given.get()?.launch_as_12(symbol, arguments)
    }

    #[also(cudaLaunchCooperativeKernel_ptsz)]
    fn cudaLaunchCooperativeKernel(
        symbol: u64,
        grid: Dimensions,
        block: Dimensions,
        arguments: In<In<u8>>,
        shared: u64,
        on: Handle<Stream>,
    ) {
        let (kernel, [gx, gy, gz], [x, y, z]) = (function(symbol)?, grid.0, block.0);
        cuLaunchCooperativeKernel(kernel, gx, gy, gz, x, y, z, narrow(shared), on, arguments)
    }

    fn cudaGetKernel(out: Out<Handle<Kernel>>, symbol: u64) {
        out.set(registry::kernel(symbol)?)
    }

    fn cudaGetFuncBySymbol(out: Out<Handle<Function>>, symbol: u64) {
        out.set(function(symbol)?)
    }

    fn cudaFuncGetAttributes(out: Out<Attributes>, symbol: u64) {
        let function = out.required().and_then(|_| function(symbol))?;
        let ask = |number| Out::receive(|value| cuFuncGetAttribute(value, number, function));
        let mut attributes = Attributes { sizes: [0; 3], numbers: [0; 15] };
        for (size, number) in attributes.sizes.iter_mut().zip(1..) {
            *size = ask(number)? as u64;
        }
        let numbers = [0, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 15, 14];
        for (value, number) in attributes.numbers.iter_mut().zip(numbers) {
            *value = ask(number)?;
        }
        out.set(attributes)
    }

    fn cudaFuncSetAttribute(symbol: u64, number: i32, value: i32) {
        cuFuncSetAttribute(function(symbol)?, in_driver(number), value)
    }

    fn cudaKernelSetAttributeForDevice(
        kernel: Handle<Kernel>,
        number: i32,
        value: i32,
        device: i32,
    ) {
        cuKernelSetAttribute(in_driver(number), value, kernel, device)
    }

    fn cudaFuncSetCacheConfig(symbol: u64, config: u32) {
        cuFuncSetCacheConfig(function(symbol)?, config)
    }

    fn cudaFuncSetSharedMemConfig(symbol: u64, config: u32) {
        cuFuncSetSharedMemConfig(function(symbol)?, config)
    }

    fn cudaFuncGetName(name: Out<*const c_char>, symbol: u64) {
        cuKernelGetName(name, registry::kernel(symbol)?)
    }

    fn cudaFuncGetParamInfo(symbol: u64, index: usize, offset: Out<usize>, size: Out<usize>) {
        cuFuncGetParamInfo(function(symbol)?, index, offset, size)
    }

    fn cudaFuncGetParamCount(symbol: u64, count: Out<usize>) {
        cuFuncGetParamCount(function(symbol)?, count)
    }

    fn cudaOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks: Out<u32>,
        symbol: u64,
        threads: i32,
        shared: u64,
    ) {
        cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function(symbol)?, threads, shared)
    }

    fn cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        blocks: Out<u32>,
        symbol: u64,
        threads: i32,
        shared: u64,
        flags: u32,
    ) {
        let kernel = function(symbol)?;
        cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, kernel, threads, shared, flags)
    }

    fn cudaOccupancyAvailableDynamicSMemPerBlock(
        bytes: Out<u64>,
        symbol: u64,
        blocks: i32,
        threads: i32,
    ) {
        cuOccupancyAvailableDynamicSMemPerBlock(bytes, function(symbol)?, blocks, threads)
    }
);
