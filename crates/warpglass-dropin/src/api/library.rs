//! Libraries: PTX that belongs to no context, and becomes a module in each one that uses it.

use std::collections::HashMap;
use std::ffi::c_char;

use warpglass_vm::{self as vm, MemoryKind};

use super::context::check_cache_config;
use super::function::SETTABLE;
use super::jit::JitOptions;
use super::module::{give_global, load_ptx};
use super::{Context, Function, Module};
use crate::boundary::{Result, entry_points, unsupported};
use crate::code::NOT_FOUND;
use crate::driver::Driver;
use crate::handle::{Handle, Object};
use crate::image;
use crate::pointer::{In, Out, Text};

pub struct Library {
    ptx: String,
    /// Answers questions. It has no variables, and cannot run.
    pattern: vm::Module,
    /// In the order of the PTX.
    kernels: Vec<Handle<Kernel>>,
    /// By context. An entry is stale once its context has been reset.
    modules: HashMap<u64, Handle<Module>>,
}

impl Object for Library {
    const TAG: u64 = 6;
    const NOUN: &str = "library";
    const ENDED: &str = "unloaded";
}

pub struct Kernel {
    library: Handle<Library>,
    index: usize,
    /// Answers questions, and holds the attributes that each context's function starts with.
    pattern: Function,
}

impl Object for Kernel {
    const TAG: u64 = 7;
    const NOUN: &str = "kernel";
    const ENDED: &str = "unloaded with its library";
}

impl Driver {
    fn module_in(
        &mut self,
        library: Handle<Library>,
        context: Handle<Context>,
    ) -> Result<Handle<Module>> {
        let Library { ptx, kernels, modules, .. } = self.libraries.get(library)?;
        if let Some(&module) = modules.get(&context.0).filter(|&&it| self.modules.get(it).is_ok()) {
            return Ok(module);
        }
        let (kernels, inner) = (kernels.clone(), load_ptx(self.gpu, ptx, JitOptions::NONE)?);
        let module = self.adopt(context, inner);
        self.libraries.get_mut(library)?.modules.insert(context.0, module);
        for (kernel, function) in
            kernels.into_iter().zip(self.modules.get(module)?.functions.clone())
        {
            for number in SETTABLE {
                let value = self.kernels.get(kernel)?.pattern.attribute(number)?;
                self.functions.get_mut(function)?.set_attribute(number, value)?;
            }
        }
        Ok(module)
    }

    fn current_module(&mut self, library: Handle<Library>) -> Result<Handle<Module>> {
        let context = self.current()?;
        self.module_in(library, context)
    }

    /// The address and size of a variable, in the current context.
    pub fn library_global(&mut self, library: Handle<Library>, name: &str) -> Result<(u64, u64)> {
        let module = self.current_module(library)?;
        self.global(module, name)
    }

    pub fn kernel_named(&self, library: Handle<Library>, name: &str) -> Result<Handle<Kernel>> {
        let library = self.libraries.get(library)?;
        Ok(library.kernels[library.pattern.kernel(name)?.index()])
    }

    pub fn function_in(
        &mut self,
        kernel: Handle<Kernel>,
        context: Handle<Context>,
    ) -> Result<Handle<Function>> {
        let &Kernel { library, index, .. } = self.kernels.get(kernel)?;
        let module = self.module_in(library, context)?;
        Ok(self.modules.get(module)?.functions[index])
    }

    /// Launches and occupancy queries take a library's kernel in place of a function. Null for
    /// `context` means the current one.
    pub fn function_or_kernel(
        &mut self,
        given: Handle<Function>,
        context: Handle<Context>,
    ) -> Result<&Function> {
        let kernel = Handle::new(given.0);
        if self.kernels.get(kernel).is_err() {
            return self.functions.get(given);
        }
        let context = self.usable(context)?;
        let function = self.function_in(kernel, context)?;
        self.functions.get(function)
    }
}

/// `CUlibraryOption`s come as a count and an array; their values are not needed.
fn load(
    out: Out<Handle<Library>>,
    ptx: impl FnOnce() -> Result<String>,
    jit: JitOptions,
    options: In<u32>,
    count: u32,
) -> Result {
    const BINARY_IS_PRESERVED: u32 = 1;
    let mut driver = Driver::lock()?;
    out.required()?;
    for index in 0..count as usize {
        if options.nth(index)? != BINARY_IS_PRESERVED {
            return Err(unsupported("a library's table of host functions and data"));
        }
    }
    let ptx = ptx()?;
    let loaded = load_ptx(driver.gpu, &ptx, jit)?;
    // Only its descriptions are kept: each context gets variables of its own.
    driver.gpu.unload_module(&loaded);
    let library = driver.libraries.next();
    let kernel = |(index, kernel)| {
        driver.kernels.insert(Kernel {
            library,
            index,
            pattern: Function::new(kernel, Handle::NULL),
        })
    };
    let kernels = loaded.kernels().into_iter().enumerate().map(kernel).collect();
    out.set(driver.libraries.insert(Library {
        ptx,
        pattern: loaded,
        kernels,
        modules: HashMap::new(),
    }))
}

/// Loads PTX with no options.
pub fn load_library(ptx: String) -> Result<Handle<Library>> {
    Out::receive(|out| load(out, || Ok(ptx), JitOptions::NONE, In::NOTHING, 0))
}

entry_points!(
    fn cuLibraryLoadData(
        out: Out<Handle<Library>>,
        start: In<u8>,
        keys: In<u32>,
        values: Out<usize>,
        count: u32,
        options: In<u32>,
        _option_values: usize,
        option_count: u32,
    ) {
        load(out, || image::at(start), JitOptions { count, keys, values }, options, option_count)
    }

    fn cuLibraryLoadFromFile(
        out: Out<Handle<Library>>,
        path: Text,
        keys: In<u32>,
        values: Out<usize>,
        count: u32,
        options: In<u32>,
        _option_values: usize,
        option_count: u32,
    ) {
        load(
            out,
            || image::in_file(path),
            JitOptions { count, keys, values },
            options,
            option_count,
        )
    }

    fn cuLibraryUnload(library: Handle<Library>) {
        let mut driver = Driver::lock()?;
        driver.synchronize()?;
        let Library { kernels, modules, .. } = driver.libraries.remove(library)?;
        kernels.into_iter().for_each(|kernel| _ = driver.kernels.remove(kernel));
        for module in modules.into_values() {
            if let Ok(module) = driver.modules.remove(module) {
                driver.discard_module(&module);
            }
        }
        Ok(())
    }

    fn cuLibraryGetKernel(out: Out<Handle<Kernel>>, library: Handle<Library>, name: Text) {
        out.set(Driver::lock()?.kernel_named(library, &name.name()?)?)
    }

    fn cuLibraryGetKernelCount(count: Out<u32>, library: Handle<Library>) {
        count.set(Driver::lock()?.libraries.get(library)?.kernels.len() as u32)
    }

    fn cuLibraryEnumerateKernels(out: Out<Handle<Kernel>>, room: u32, library: Handle<Library>) {
        out.set_all(room as usize, Driver::lock()?.libraries.get(library)?.kernels.clone())
    }

    fn cuLibraryGetModule(out: Out<Handle<Module>>, library: Handle<Library>) {
        out.set(Driver::lock()?.current_module(library)?)
    }

    fn cuLibraryGetGlobal(
        address: Out<u64>,
        bytes: Out<u64>,
        library: Handle<Library>,
        name: Text,
    ) {
        give_global(Driver::lock()?.library_global(library, &name.name()?)?, address, bytes)
    }

    fn cuLibraryGetManaged(
        address: Out<u64>,
        bytes: Out<u64>,
        library: Handle<Library>,
        name: Text,
    ) {
        let mut driver = Driver::lock()?;
        let found = driver.library_global(library, &name.name()?)?;
        driver
            .gpu
            .allocation(found.0)
            .filter(|it| it.kind == MemoryKind::Managed)
            .ok_or(NOT_FOUND)?;
        give_global(found, address, bytes)
    }

    fn cuKernelGetFunction(out: Out<Handle<Function>>, kernel: Handle<Kernel>) {
        let (mut driver, context) = Driver::in_context()?;
        out.set(driver.function_in(kernel, context)?)
    }

    fn cuKernelGetLibrary(out: Out<Handle<Library>>, kernel: Handle<Kernel>) {
        out.set(Driver::lock()?.kernels.get(kernel)?.library)
    }

    fn cuKernelGetName(name: Out<*const c_char>, kernel: Handle<Kernel>) {
        name.set(Driver::lock()?.kernels.get(kernel)?.pattern.name())
    }

    fn cuKernelGetParamInfo(
        kernel: Handle<Kernel>,
        index: usize,
        offset: Out<usize>,
        size: Out<usize>,
    ) {
        Driver::in_context()?.0.kernels.get(kernel)?.pattern.describe_parameter(index, offset, size)
    }

    fn cuKernelGetParamCount(kernel: Handle<Kernel>, count: Out<usize>) {
        Driver::lock()?.kernels.get(kernel)?.pattern.count_parameters(count)
    }

    fn cuKernelGetAttribute(value: Out<i32>, number: i32, kernel: Handle<Kernel>, device: i32) {
        value.set(Driver::for_device(device)?.kernels.get(kernel)?.pattern.attribute(number)?)
    }

    fn cuKernelSetAttribute(number: i32, value: i32, kernel: Handle<Kernel>, device: i32) {
        let mut driver = Driver::for_device(device)?;
        let &mut Kernel { library, index, ref mut pattern } = driver.kernels.get_mut(kernel)?;
        pattern.set_attribute(number, value)?;
        for module in driver.libraries.get(library)?.modules.clone().into_values() {
            if let Ok(function) = driver.modules.get(module).map(|module| module.functions[index]) {
                driver.functions.get_mut(function)?.set_attribute(number, value)?;
            }
        }
        Ok(())
    }

    fn cuKernelSetCacheConfig(kernel: Handle<Kernel>, config: u32, device: i32) {
        Driver::for_device(device)?.kernels.get(kernel).and(check_cache_config(config))
    }
);
