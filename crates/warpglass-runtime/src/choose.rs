//! Opening a real GPU safely, and choosing the default device.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::{Mutex, OnceLock};
use std::thread;

use crate::context::Context;
use crate::vendor::task::{Gpu, Task};
use crate::vendor::{self, Unavailable, Vendor, search, verdict};
use crate::{Device, Result, VirtualOptions, doctor, lock, toolkit};

/// A GPU whose library has started in this process, having survived that in a child.
fn start(vendor: Vendor, ordinal: usize) -> Result<Gpu, Unavailable> {
    let gpu = Gpu { vendor, library: search::runtime(vendor)?.real, ordinal };
    if vendor == Vendor::Hip || !vendor::is_under_run() {
        match (try_in_child(&gpu), vendor) {
            // The child may have been refused only because this process holds the GPU.
            (Ok(()), _) | (Err(Unavailable { crash: None, .. }), Vendor::Cuda) => {}
            (Err(unavailable), _) => return Err(unavailable),
        }
    }
    gpu.start().map(|()| gpu)
}

pub(crate) fn try_in_child(gpu: &Gpu) -> Result<(), Unavailable> {
    let verdict = thread::scope(|scope| {
        if gpu.vendor == Vendor::Cuda && !verdict::has_any() {
            // The compiler's trial then costs no time, as a driver takes longer to start.
            let _ = thread::Builder::new().spawn_scoped(scope, toolkit::try_first_compiler);
        }
        verdict::of(&Task::Open(gpu.clone()))
    });
    verdict.map_err(|crash| Unavailable::crashed(gpu.vendor, crash))?.unwrap_or(Ok(()))
}

pub(crate) fn open(vendor: Vendor, ordinal: usize) -> Result<Device> {
    open_once(vendor, ordinal, || start(vendor, ordinal).map_err(Unavailable::into_error))
}

/// Each GPU is opened once, and stays open until the process ends.
fn open_once(vendor: Vendor, ordinal: usize, gpu: impl FnOnce() -> Result<Gpu>) -> Result<Device> {
    static OPEN: Mutex<BTreeMap<(u8, usize), Device>> = Mutex::new(BTreeMap::new());
    let (mut open, key) = (lock(&OPEN), (vendor as u8, ordinal));
    if let Some(device) = open.get(&key) {
        return Ok(device.clone());
    }
    let (backend, info) = gpu()?.open()?;
    let device = Device::over(Context::new(backend, info), None)?;
    Ok(open.entry(key).or_insert(device).clone())
}

/// The first NVIDIA GPU, the first AMD GPU or a new virtual one.
pub(crate) fn default() -> Result<Device> {
    static CHOSEN: OnceLock<Result<Gpu, String>> = OnceLock::new();
    Vendor::Cuda.choice().and(Vendor::Hip.choice())?;
    match CHOSEN.get_or_init(choose) {
        Ok(gpu) => open_once(gpu.vendor, gpu.ordinal, || Ok(gpu.clone())),
        Err(reason) => Device::with_options(&VirtualOptions::new(), Some(reason.clone())),
    }
}

/// Or why there is no real GPU.
fn choose() -> Result<Gpu, String> {
    let cuda = match start(Vendor::Cuda, 0) {
        Ok(gpu) => return Ok(gpu),
        Err(cuda) => cuda,
    };
    let hip = start(Vendor::Hip, 0);
    let broken = [Some(&cuda), hip.as_ref().err()].into_iter().flatten().filter(|it| it.broken);
    let broken: Vec<_> = broken.map(Unavailable::reason).collect();
    if !broken.is_empty() {
        let (used, why) = (if hip.is_ok() { "AMD" } else { "virtual" }, broken.join(", and "));
        // Unlike `eprintln!`, this does not panic if standard error is closed.
        let _ = writeln!(
            std::io::stderr(),
            "warning: using the {used} GPU: {why}; see `warpglass doctor`"
        );
    }
    // Only the owner of an AMD GPU wants to hear of ROCm.
    hip.map_err(|hip| match hip.broken || doctor::has_amd_gpu() {
        true => format!("{}, and {}", cuda.reason(), hip.reason()),
        false => cuda.reason().into(),
    })
}
