//! The driver's linker.

use std::time::Instant;

use super::jit::{JitOptions, JitResults};
use crate::boundary::{Result, entry_points, require, unsupported};
use crate::driver::Driver;
use crate::handle::{Handle, Object};
use crate::image;
use crate::linker::Linker;
use crate::pointer::{In, Out, Text};

pub struct Link {
    linker: Linker,
    /// Those of `cuLinkCreate`, whose logs serve every call.
    results: JitResults,
    /// What `cuLinkComplete` has handed out.
    outputs: Vec<Vec<u8>>,
}

// SAFETY: the driver API requires the options to stay valid until the link is destroyed, and they
// are used only under the driver's lock.
unsafe impl Send for Link {}

impl Object for Link {
    const TAG: u64 = 15;
    const NOUN: &str = "link";
}

fn step<T>(link: Handle<Link>, work: impl FnOnce(&mut Link) -> Result<T>) -> Result<T> {
    let (mut driver, start) = (Driver::in_context()?.0, Instant::now());
    let link = driver.links.get_mut(link)?;
    let outcome = work(link);
    if let Err(failure) = &outcome {
        link.results.give(start, failure.message());
    }
    outcome
}

fn add(link: Handle<Link>, kind: u32, bytes: &[u8], name: Text, options: JitOptions) -> Result {
    const NVVM: u32 = 5;
    step(link, |link| {
        options.check()?;
        require(kind <= NVVM, "there is no such type of input")?;
        if kind == NVVM {
            return Err(unsupported("LTO-IR in the driver's linker").help("use nvJitLink"));
        }
        link.linker.add(bytes, &name.name().unwrap_or_else(|_| "the data".into()))
    })
}

entry_points!(
    #[also(cuLinkCreate)]
    fn cuLinkCreate_v2(count: u32, keys: In<u32>, values: Out<usize>, out: Out<Handle<Link>>) {
        let (mut driver, _) = Driver::in_context()?;
        let results = out.required().and(JitOptions { count, keys, values }.check())?;
        out.set(driver.links.insert(Link {
            linker: Linker::default(),
            results,
            outputs: Vec::new(),
        }))
    }

    #[also(cuLinkAddData)]
    fn cuLinkAddData_v2(
        link: Handle<Link>,
        kind: u32,
        data: In<u8>,
        length: u64,
        name: Text,
        count: u32,
        keys: In<u32>,
        values: Out<usize>,
    ) {
        add(link, kind, data.bytes(length)?, name, JitOptions { count, keys, values })
    }

    #[also(cuLinkAddFile)]
    fn cuLinkAddFile_v2(
        link: Handle<Link>,
        kind: u32,
        path: Text,
        count: u32,
        keys: In<u32>,
        values: Out<usize>,
    ) {
        add(link, kind, &image::read_file(path)?, path, JitOptions { count, keys, values })
    }

    fn cuLinkComplete(link: Handle<Link>, start: Out<*const u8>, length: Out<usize>) {
        let began = Instant::now();
        step(link, |link| {
            let output = link.linker.complete()?;
            start.offer(output.as_ptr());
            length.offer(output.len());
            link.outputs.push(output);
            link.results.give(began, "");
            Ok(())
        })
    }

    fn cuLinkDestroy(link: Handle<Link>) {
        Driver::lock()?.links.remove(link).map(drop)
    }
);
