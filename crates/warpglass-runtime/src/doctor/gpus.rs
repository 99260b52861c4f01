//! What is done alike for both vendors: listing the GPUs, and running a kernel on each.

use std::env;

use super::{BackEnd, Diagnosis, Gpu, Library, Severity};
use crate::context::Context;
use crate::toolkit::Version;
use crate::vendor::search::{self, Found, Origin};
use crate::vendor::task::{self, Listing, Task};
use crate::vendor::{Choice, Crash, Unavailable, Vendor, child, loader};
use crate::{Device, LaunchConfig, choose};

/// What has been learnt of a vendor's back end.
#[derive(Default)]
pub(super) struct Examined {
    pub back_end: BackEnd,
    /// The driver or the runtime that wins.
    pub library: Option<Found>,
    pub version: Option<Version>,
    /// Why the library offers no GPU.
    pub failure: Option<Unavailable>,
    /// Whether a program would take its first GPU.
    pub opens: bool,
}

/// Finds the vendor's library, and asks it for its GPUs.
pub(super) fn list(vendor: Vendor, diagnoses: &mut Vec<Diagnosis>) -> Examined {
    let (id, noun) = if vendor == Vendor::Cuda { ("cuda", "driver") } else { ("hip", "HIP") };
    let (copies, chosen) = (search::runtimes(vendor), search::runtime(vendor));
    let choice = vendor.choice().unwrap_or(Choice::Off);
    let libraries = Library::each(noun, &copies, chosen.as_ref().ok(), choice);
    let mut examined = Examined { library: chosen.clone().ok(), ..Examined::default() };
    let listing = chosen.and_then(|library| {
        let task = Task::List(vendor, library.real);
        let listing: Listing =
            in_child(&task).map_err(|crash| Unavailable::crashed(vendor, crash))??;
        examined.version = listing.version;
        listing.gpus.inspect_err(|why| diagnoses.extend(hidden(vendor, &task, why)))
    });
    let gpu = |(ordinal, (name, architecture, memory))| Gpu {
        id: format!("{id}:{ordinal}"),
        name,
        architecture,
        memory,
        works: false,
    };
    examined.failure = listing.clone().err();
    examined.back_end = BackEnd {
        name: id.into(),
        libraries,
        gpus: listing.into_iter().flatten().enumerate().map(gpu).collect(),
        unavailable: examined.failure.as_ref().map(|why| why.reason().into()),
    };
    diagnoses.extend(examined.library.as_ref().and_then(|used| shadowed(used, &copies)));
    examined
}

/// Runs a kernel on each GPU for which `is_hopeless` is false.
pub(super) fn run_on_each(
    vendor: Vendor,
    examined: &mut Examined,
    is_hopeless: impl Fn(&Gpu) -> bool,
    diagnoses: &mut Vec<Diagnosis>,
) {
    let Some(library) = &examined.library else { return };
    for (ordinal, gpu) in examined.back_end.gpus.iter_mut().enumerate() {
        let target = task::Gpu { vendor, library: library.real.clone(), ordinal };
        let opened = choose::try_in_child(&target);
        examined.opens |= ordinal == 0 && opened.is_ok();
        if opened.is_err() || !is_hopeless(gpu) {
            conclude(gpu, opened.and_then(|()| run(Some(target))), diagnoses);
        }
    }
}

/// `None` is the virtual GPU.
pub(super) fn run(gpu: Option<task::Gpu>) -> Result<(), Unavailable> {
    let vendor = gpu.as_ref().map_or(Vendor::Cuda, |gpu| gpu.vendor);
    in_child(&Task::Exercise(gpu)).map_err(|crash| Unavailable::crashed(vendor, crash))??
}

pub(super) fn conclude(
    gpu: &mut Gpu,
    outcome: Result<(), Unavailable>,
    diagnoses: &mut Vec<Diagnosis>,
) {
    gpu.works = outcome.is_ok();
    diagnoses.extend(outcome.err().map(|why| {
        let message = format!("{} does not work: {}", gpu.id, why.message);
        Diagnosis::of("broken-gpu", Unavailable { message, ..why })
    }));
}

fn in_child<T: serde::de::DeserializeOwned>(task: &Task) -> Result<Result<T, Unavailable>, Crash> {
    Ok(child::ask(task)?.ok_or_else(|| {
        Unavailable::broken(
            "no child process could be started to try the libraries in",
            "check that /proc is mounted, and the limit on processes; or run `warpglass doctor`",
        )
    }))
}

/// Compiles, copies and launches, in this process.
pub(crate) fn exercise(gpu: Option<&task::Gpu>) -> Result<(), Unavailable> {
    let device = match gpu {
        Some(gpu) => {
            gpu.open().and_then(|(backend, info)| Device::over(Context::new(backend, info), None))
        }
        None => Device::new_virtual(),
    }?;
    let source = "__global__ void square(unsigned* x) { x[threadIdx.x] *= x[threadIdx.x]; }";
    let (stream, square) = (device.stream(), device.compile(source)?.kernel("square")?);
    let mut numbers = stream.upload(&Vec::from_iter(0..64u32))?;
    // SAFETY: there is a number for each thread.
    unsafe { stream.launch(&square, LaunchConfig::new(1, 64), (&mut numbers,)) }?;
    let squares = stream.download(&numbers)?;
    match (0..).zip(squares).find(|&(number, square)| number * number != square) {
        None => Ok(()),
        Some((number, square)) => Err(Unavailable::broken(
            format!("a kernel gave {square} as the square of {number}"),
            "do not trust its results; reinstall the vendor's libraries, and unset any override of the chip",
        )),
    }
}

/// A variable that keeps the library from seeing any GPU.
fn hidden(vendor: Vendor, listing: &Task, why: &Unavailable) -> Option<Diagnosis> {
    let names: &[&str] = match vendor {
        Vendor::Cuda => &["CUDA_VISIBLE_DEVICES"],
        Vendor::Hip => &[
            "HIP_VISIBLE_DEVICES",
            "ROCR_VISIBLE_DEVICES",
            "CUDA_VISIBLE_DEVICES",
            "GPU_DEVICE_ORDINAL",
        ],
    };
    let set: Vec<_> =
        names.iter().filter_map(|name| Some(format!("{name}={:?}", env::var_os(name)?))).collect();
    if set.is_empty() || why.broken {
        return None;
    }
    let without: Listing = child::decode(&child::run(listing, names).ok()??)?;
    let count = without.gpus.ok()?.len();
    Some(Diagnosis::new(
        Severity::Warning,
        "hidden-gpus",
        format!(
            "{} hides every GPU; without that, there {}",
            set.join(" with "),
            match count {
                1 => "is 1".into(),
                _ => format!("are {count}"),
            }
        ),
        "unset it, or list GPUs by their numbers from 0",
    ))
}

/// A copy that is ahead of the system's on the loader's path.
fn shadowed(used: &Found, copies: &[Found]) -> Option<Diagnosis> {
    let is_system = |copy: &&Found| copy.origin == Origin::Loader(loader::Place::System);
    let behind = copies
        .iter()
        .find(is_system)
        .filter(|_| !is_system(&used) && used.origin != Origin::Managed)?;
    // A container often has the same file in two places.
    let identity = |copy: &Found| {
        (copy.real.file_name().map(ToOwned::to_owned), copy.real.metadata().ok().map(|it| it.len()))
    };
    if identity(used) == identity(behind) && used.version().is_some_and(|it| it.contains('.')) {
        return None;
    }
    Some(Diagnosis::new(
        Severity::Note,
        "shadowed",
        format!(
            "{}, which is {}, shadows the system's {}",
            used.real.display(),
            used.origin,
            behind.real.display()
        ),
        "if that is not meant, take its folder out of the variable or the run path",
    ))
}

/// Programs that load both, through libraries of their own, often crash.
pub(super) fn two_majors(name: &str, copies: &[Found]) -> Option<Diagnosis> {
    let reachable =
        copies.iter().filter(|it| !matches!(it.origin, Origin::Aside | Origin::Managed));
    let mut versioned = reachable.filter_map(|copy| Some((copy.major()?, copy.real.display())));
    let (one, first) = versioned.next()?;
    let (other, second) = versioned.find(|(major, _)| *major != one)?;
    Some(Diagnosis::new(
        Severity::Note,
        "two-versions",
        format!(
            "there are two major versions of {name}: {one} at {first}, and {other} at {second}"
        ),
        "build all of a program's parts against one, or take the other off the loader's path",
    ))
}
