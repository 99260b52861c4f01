//! Modules: loading PTX, and finding its kernels and variables.

use std::collections::HashSet;
use std::time::Instant;

use warpglass_vm::{self as vm, Finding};

use super::jit::JitOptions;
use super::{Context, Function, Record};
use crate::boundary::{Result, entry_points, require};
use crate::code::INVALID_VALUE;
use crate::driver::Driver;
use crate::handle::{Handle, Object};
use crate::image;
use crate::pointer::{In, Out, Text};
use warpglass_vm::sources;

pub struct Module {
    pub context: Handle<Context>,
    pub inner: vm::Module,
    /// In the order of the PTX.
    pub functions: Vec<Handle<Function>>,
    /// The addresses of the variables that have been asked for.
    variables: HashSet<u64>,
}

impl Object for Module {
    const TAG: u64 = 4;
    const NOUN: &str = "module";
    const ENDED: &str = "unloaded";
}

/// Loads PTX, and fills in the options that are results.
pub fn load_ptx(gpu: &vm::Gpu, ptx: &str, options: JitOptions) -> Result<vm::Module> {
    let (results, start) = (options.check()?, Instant::now());
    let loaded = gpu.load_module(ptx);
    let log = match &loaded {
        Ok(_) => String::new(),
        Err(error) => error.findings.first().map_or(error.message.clone(), Finding::to_string),
    };
    results.give(start, &log);
    let module = loaded?;
    sources::attached_to(ptx).iter().for_each(|(name, text)| module.set_source(name, text));
    Ok(module)
}

impl Driver {
    /// Gives handles to a loaded module and its kernels.
    pub fn adopt(&mut self, context: Handle<Context>, inner: vm::Module) -> Handle<Module> {
        let module = self.modules.next();
        let function = |kernel| self.functions.insert(Function::new(kernel, module));
        let functions = inner.kernels().into_iter().map(function).collect();
        self.modules.insert(Module { context, inner, functions, variables: HashSet::new() })
    }

    /// Releases what belonged to a module that has been taken out of its table.
    pub fn discard_module(&mut self, module: &Module) {
        module.functions.iter().for_each(|&function| _ = self.functions.remove(function));
        module.variables.iter().for_each(|address| _ = self.records.remove(address));
        self.gpu.unload_module(&module.inner);
    }

    pub fn function_named(&self, module: Handle<Module>, name: &str) -> Result<Handle<Function>> {
        let module = self.modules.get(module)?;
        Ok(module.functions[module.inner.kernel(name)?.index()])
    }

    /// The address and size of a variable.
    pub fn global(&mut self, module: Handle<Module>, name: &str) -> Result<(u64, u64)> {
        let module = self.modules.get_mut(module)?;
        if module.inner.kernel(name).is_ok() {
            return Err(INVALID_VALUE.into());
        }
        let (context, (address, bytes)) = (module.context, module.inner.global(name)?);
        if module.variables.insert(address) {
            self.records.insert(address, Record::new(context));
        }
        Ok((address, bytes))
    }
}

pub fn give_global(found: (u64, u64), address: Out<u64>, bytes: Out<u64>) -> Result {
    require(!(address.is_null() && bytes.is_null()), "both pointers for results are null")?;
    address.offer(found.0);
    bytes.offer(found.1);
    Ok(())
}

fn load(
    out: Out<Handle<Module>>,
    ptx: impl FnOnce() -> Result<String>,
    options: JitOptions,
) -> Result {
    let (mut driver, context) = Driver::in_context()?;
    out.required()?;
    let inner = load_ptx(driver.gpu, &ptx()?, options)?;
    driver.gpu.flush();
    out.set(driver.adopt(context, inner))
}

entry_points!(
    fn cuModuleLoad(out: Out<Handle<Module>>, path: Text) {
        load(out, || image::in_file(path), JitOptions::NONE)
    }

    #[also(cuModuleLoadFatBinary)]
    fn cuModuleLoadData(out: Out<Handle<Module>>, start: In<u8>) {
        load(out, || image::at(start), JitOptions::NONE)
    }

    fn cuModuleLoadDataEx(
        out: Out<Handle<Module>>,
        start: In<u8>,
        count: u32,
        keys: In<u32>,
        values: Out<usize>,
    ) {
        load(out, || image::at(start), JitOptions { count, keys, values })
    }

    fn cuModuleUnload(module: Handle<Module>) {
        let mut driver = Driver::working()?;
        driver.synchronize()?;
        let module = driver.modules.remove(module)?;
        driver.discard_module(&module);
        Ok(())
    }

    fn cuModuleGetLoadingMode(mode: Out<u32>) {
        const LAZY: u32 = 2;
        Driver::probe()?;
        mode.set(LAZY)
    }

    fn cuModuleGetFunction(out: Out<Handle<Function>>, module: Handle<Module>, name: Text) {
        out.set(Driver::working()?.function_named(module, &name.name()?)?)
    }

    fn cuModuleGetFunctionCount(count: Out<u32>, module: Handle<Module>) {
        count.set(Driver::working()?.modules.get(module)?.functions.len() as u32)
    }

    fn cuModuleEnumerateFunctions(out: Out<Handle<Function>>, room: u32, module: Handle<Module>) {
        out.set_all(room as usize, Driver::working()?.modules.get(module)?.functions.clone())
    }

    fn cuModuleGetGlobal_v2(
        address: Out<u64>,
        bytes: Out<u64>,
        module: Handle<Module>,
        name: Text,
    ) {
        give_global(Driver::working()?.global(module, &name.name()?)?, address, bytes)
    }
);
