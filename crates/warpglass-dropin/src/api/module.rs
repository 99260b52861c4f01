//! Modules: loading PTX, and finding its kernels and variables.

use std::time::Instant;

use warpglass_vm::{self as vm, Finding};

use super::{Context, Function, Record};
use crate::boundary::{Result, entry_points, require, unsupported};
use crate::code::{INVALID_VALUE, NOT_FOUND};
use crate::compilers::sources;
use crate::driver::Driver;
use crate::handle::{Handle, Object};
use crate::image;
use crate::pointer::{In, Out, Text};

pub struct Module {
    pub context: Handle<Context>,
    pub inner: vm::Module,
    /// In the order of the PTX.
    pub functions: Vec<Handle<Function>>,
    /// The addresses of the variables that have been asked for.
    variables: Vec<u64>,
}

impl Object for Module {
    const TAG: u64 = 4;
    const NOUN: &str = "module";
    const ENDED: &str = "unloaded";
}

/// The `CUjit_option`s of a call. Those that tune machine code have no effect here.
#[derive(Clone, Copy)]
pub struct JitOptions {
    pub count: u32,
    pub keys: In<u32>,
    pub values: Out<usize>,
}

impl JitOptions {
    const WALL_TIME: u32 = 2;
    const INFO_LOG: u32 = 3;
    const ERROR_LOG: u32 = 5;
    const GLOBAL_SYMBOL_COUNT: u32 = 19;
    const LAST: u32 = 34;

    pub const NONE: Self = Self { count: 0, keys: In::NOTHING, values: Out::NOWHERE };

    /// Where the value of an option is.
    fn slot(&self, key: u32) -> Option<Out<usize>> {
        let index =
            (0..self.count as usize).find(|&at| self.keys.nth(at).is_ok_and(|k| k == key))?;
        Some(self.values.at(index))
    }

    pub fn check(&self) -> Result {
        for index in 0..self.count as usize {
            self.values.required()?;
            require(self.keys.nth(index)? <= Self::LAST, "CUDA 13.0 has no such JIT option")?;
        }
        match self.slot(Self::GLOBAL_SYMBOL_COUNT).map(|slot| slot.as_input().get()).transpose()? {
            None | Some(0) => Ok(()),
            Some(_) => Err(unsupported("binding a module's symbols to host addresses")),
        }
    }

    /// A log is two options: its buffer, then its size, which is replaced by the length written.
    fn write_log(&self, key: u32, text: &str) -> Result {
        let (Some(buffer), Some(size)) = (self.slot(key), self.slot(key + 1)) else {
            return Ok(());
        };
        let buffer: Out<u8> = buffer.as_input().cast().get()?;
        let room = size.as_input().get()? as u32;
        size.set(if buffer.is_null() { 0 } else { buffer.set_text(room as usize, text)? })
    }

    /// Fills in the options that are results, for work that began at `start`.
    pub fn answer(&self, start: Instant, errors: &str) -> Result {
        self.write_log(Self::INFO_LOG, "").and(self.write_log(Self::ERROR_LOG, errors))?;
        if let Some(slot) = self.slot(Self::WALL_TIME) {
            slot.cast().offer(start.elapsed().as_secs_f32() * 1e3);
        }
        Ok(())
    }

    /// Loads PTX, and fills in the options that are results.
    pub fn load(&self, gpu: &vm::Gpu, ptx: &str) -> Result<vm::Module> {
        self.check()?;
        let start = Instant::now();
        let loaded = gpu.load_module(ptx);
        let log = match &loaded {
            Ok(_) => String::new(),
            Err(error) => error.findings.first().map_or(error.message.clone(), Finding::to_string),
        };
        self.answer(start, &log)?;
        let module = loaded?;
        sources::attached_to(ptx).iter().for_each(|(name, text)| module.set_source(name, text));
        Ok(module)
    }
}

impl Driver {
    /// Gives handles to a loaded module and its kernels.
    pub fn adopt(&mut self, context: Handle<Context>, inner: vm::Module) -> Handle<Module> {
        let module = self.modules.next();
        let function = |kernel| self.functions.insert(Function::new(kernel, module));
        let functions = inner.kernels().into_iter().map(function).collect();
        self.modules.insert(Module { context, inner, functions, variables: Vec::new() })
    }

    /// Releases what belonged to a module that has been taken out of its table.
    pub fn discard_module(&mut self, module: &Module) {
        module.functions.iter().for_each(|&function| _ = self.functions.remove(function));
        module.variables.iter().for_each(|address| _ = self.records.remove(address));
        self.gpu.unload_module(&module.inner);
    }

    pub fn function_named(&self, module: Handle<Module>, name: &str) -> Result<Handle<Function>> {
        let module = self.modules.get(module)?;
        let is_it =
            |&it: &Handle<_>| self.functions.get(it).is_ok_and(|it| it.kernel.name() == name);
        module.functions.iter().copied().find(is_it).ok_or(NOT_FOUND.into())
    }

    /// The address and size of a variable.
    pub fn global(&mut self, module: Handle<Module>, name: &str) -> Result<(u64, u64)> {
        let module = self.modules.get_mut(module)?;
        if module.inner.kernel(name).is_ok() {
            return Err(INVALID_VALUE.into());
        }
        let (context, (address, bytes)) = (module.context, module.inner.global(name)?);
        if !module.variables.contains(&address) {
            module.variables.push(address);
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
    let inner = options.load(driver.gpu, &ptx()?)?;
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
