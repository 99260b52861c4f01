//! A kernel's attributes and parameters.

use std::ffi::{CString, c_char};

use warpglass_vm::{self as vm, profile};

use super::Module;
use super::context::{check_bank_config, check_cache_config};
use crate::boundary::{Result, entry_points, misuse, require, unsupported};
use crate::code::INVALID_VALUE;
use crate::driver::Driver;
use crate::handle::{Handle, Object};
use crate::pointer::Out;

const MAX_DYNAMIC_SHARED: i32 = 8;
const CARVEOUT: i32 = 9;
const NON_PORTABLE_CLUSTERS: i32 = 14;
const CLUSTER_POLICY: i32 = 15;
pub const SHARED_MEMORY_MODE: i32 = 17;
/// The attributes that a program can set.
pub const SETTABLE: [i32; 4] =
    [MAX_DYNAMIC_SHARED, CARVEOUT, NON_PORTABLE_CLUSTERS, CLUSTER_POLICY];

pub struct Function {
    pub kernel: vm::Kernel,
    pub module: Handle<Module>,
    name: CString,
    /// The percentage of a multiprocessor's on-chip memory to be shared memory, or -1 for any.
    pub carveout: i32,
    non_portable_clusters: i32,
    cluster_policy: i32,
}

impl Object for Function {
    const TAG: u64 = 5;
    const NOUN: &str = "function";
    const ENDED: &str = "unloaded with its module";
}

impl Function {
    pub fn new(kernel: vm::Kernel, module: Handle<Module>) -> Self {
        let name = CString::new(kernel.name()).unwrap_or_default();
        Self { kernel, module, name, carveout: -1, non_portable_clusters: 0, cluster_policy: 0 }
    }

    /// Valid until the function is unloaded.
    pub fn name(&self) -> *const c_char {
        self.name.as_ptr()
    }

    /// By `CUfunction_attribute`.
    pub fn attribute(&self, number: i32) -> Result<i32> {
        let (kernel, (major, minor)) = (self.kernel.attributes(), profile::COMPUTE_CAPABILITY);
        let value = match number {
            0 => kernel.max_threads_per_block,
            1 => kernel.static_shared_bytes,
            2 => kernel.constant_bytes,
            3 => kernel.local_bytes,
            4 => kernel.registers,
            5 => kernel.target,
            6 => major * 10 + minor,
            7 | 10..=13 => 0,
            MAX_DYNAMIC_SHARED => kernel.max_dynamic_shared_bytes,
            CARVEOUT => return Ok(self.carveout),
            NON_PORTABLE_CLUSTERS => return Ok(self.non_portable_clusters),
            CLUSTER_POLICY => return Ok(self.cluster_policy),
            // No finding: a program built with newer headers may ask about newer features.
            _ => return Err(INVALID_VALUE.into()),
        };
        Ok(value as i32)
    }

    pub fn set_attribute(&mut self, number: i32, value: i32) -> Result {
        match number {
            MAX_DYNAMIC_SHARED => {
                require(value >= 0, "a size cannot be negative")?;
                let outcome = self.kernel.set_max_dynamic_shared_bytes(value as u32);
                outcome.map_err(|error| misuse(INVALID_VALUE, error.message))?;
            }
            CARVEOUT => {
                require((-1..=100).contains(&value), "the carve-out must be from -1 to 100")?;
                self.carveout = value;
            }
            11..=13 => return Err(unsupported("thread block clusters")),
            NON_PORTABLE_CLUSTERS => self.non_portable_clusters = value,
            CLUSTER_POLICY => self.cluster_policy = value,
            SHARED_MEMORY_MODE => check_shared_memory_mode(value as u32)?,
            _ => return Err(misuse(INVALID_VALUE, format!("attribute {number} cannot be set"))),
        }
        Ok(())
    }

    pub fn count_parameters(&self, count: Out<usize>) -> Result {
        count.set(self.kernel.parameters().len())
    }

    pub fn describe_parameter(&self, index: usize, offset: Out<usize>, size: Out<usize>) -> Result {
        // No finding: programs count the parameters by asking until this fails.
        let place = self.kernel.parameters().get(index).ok_or(INVALID_VALUE)?;
        offset.set(place.start).map(|()| size.offer(place.len()))
    }
}

/// A `CUsharedMemoryMode`, of a function, a launch or a node.
pub fn check_shared_memory_mode(mode: u32) -> Result {
    match mode {
        0 => Ok(()),
        _ => Err(unsupported("shared memory modes other than the default")
            .help("raise the kernel's MAX_DYNAMIC_SHARED_SIZE_BYTES attribute instead")),
    }
}

fn with<T>(function: Handle<Function>, ask: impl FnOnce(&mut Function) -> Result<T>) -> Result<T> {
    ask(Driver::working()?.functions.get_mut(function)?)
}

entry_points!(
    fn cuFuncGetAttribute(value: Out<i32>, number: i32, function: Handle<Function>) {
        value.set(with(function, |function| function.attribute(number))?)
    }

    fn cuFuncSetAttribute(function: Handle<Function>, number: i32, value: i32) {
        with(function, |function| function.set_attribute(number, value))
    }

    fn cuFuncSetCacheConfig(function: Handle<Function>, config: u32) {
        with(function, |_| check_cache_config(config))
    }

    fn cuFuncSetSharedMemConfig(function: Handle<Function>, config: u32) {
        with(function, |_| check_bank_config(config))
    }

    fn cuFuncGetModule(module: Out<Handle<Module>>, function: Handle<Function>) {
        with(function, |function| module.set(function.module))
    }

    fn cuFuncGetName(name: Out<*const c_char>, function: Handle<Function>) {
        with(function, |function| name.set(function.name()))
    }

    fn cuFuncGetParamInfo(
        function: Handle<Function>,
        index: usize,
        offset: Out<usize>,
        size: Out<usize>,
    ) {
        with(function, |function| function.describe_parameter(index, offset, size))
    }

    fn cuFuncGetParamCount(function: Handle<Function>, count: Out<usize>) {
        with(function, |function| function.count_parameters(count))
    }

    fn cuFuncIsLoaded(loaded: Out<u32>, function: Handle<Function>) {
        with(function, |_| loaded.set(1))
    }

    fn cuFuncLoad(function: Handle<Function>) {
        with(function, |_| Ok(()))
    }
);
