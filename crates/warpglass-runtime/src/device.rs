//! A device, and what is known of it.

use std::sync::Arc;
use std::{env, fmt};

use crate::backend::virtual_gpu::VirtualGpu;
use crate::context::Context;
use crate::finding::{BlockOrder, Finding};
use crate::locals::Locals;
use crate::stream::Queue;
use crate::toolkit::Version;
use crate::vendor::Vendor;
use crate::{Error, ErrorKind, Result, Stream, VirtualOptions, choose};

/// A real or a virtual GPU. A clone is the same device, and any thread may use it.
///
/// `Display` says which it is and, if it stands in for a missing GPU, why.
#[derive(Clone)]
pub struct Device(Arc<Shared>);

struct Shared {
    context: Arc<Context>,
    default_queue: Arc<Queue>,
    /// Why a real GPU was not used, if one was looked for.
    fallback: Option<String>,
    locals: Locals,
}

/// What runs a device's kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceKind {
    /// The CUDA driver: an NVIDIA GPU or, under `warpglass run`, its stand-in.
    Cuda,
    /// The virtual GPU in this process.
    Virtual,
    /// AMD's HIP runtime.
    Hip,
}

/// A device's identity and limits.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// What runs its kernels.
    pub kind: DeviceKind,
    /// Its number among the devices of its kind.
    pub ordinal: usize,
    /// Such as `NVIDIA H100 80GB HBM3`.
    pub name: String,
    /// What its code is compiled for, such as `sm_90` or `gfx1100`.
    pub architecture: String,
    /// The newest CUDA version that its driver supports, or the HIP runtime's version.
    pub driver_version: Version,
    /// Such as `(9, 0)`. An AMD GPU has `(0, 0)`.
    pub compute_capability: (u32, u32),
    /// In bytes.
    pub total_memory: usize,
    /// The number of streaming multiprocessors.
    pub multiprocessors: u32,
    /// The number of threads in a warp.
    pub warp_size: u32,
    /// The most threads that a block can have.
    pub max_threads_per_block: u32,
    /// The largest block, in x, y and z.
    pub max_block: [u32; 3],
    /// The largest grid, in x, y and z.
    pub max_grid: [u32; 3],
    /// The most shared memory that a block can have, static and dynamic together, in bytes.
    pub max_shared_per_block: usize,
    /// Whether [cooperative](crate::LaunchConfig::cooperative) launches work.
    pub cooperative_launch: bool,
}

/// Where a device's memory is, in bytes.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct MemoryUsage {
    /// What the driver could still give.
    pub free: usize,
    /// What live buffers hold, with the pool's rounding.
    pub in_use: usize,
    /// What the pool keeps for reuse.
    pub pooled: usize,
    /// How many times the driver has given device memory. It stops growing in a steady state,
    /// except on the virtual GPU, which reuses nothing unless [asked](VirtualOptions::pool).
    pub driver_allocations: u64,
}

impl DeviceInfo {
    /// `attribute` answers as `cuDeviceGetAttribute` does.
    pub(crate) fn of_cuda(
        ordinal: usize,
        name: String,
        driver_version: Version,
        total_memory: usize,
        attribute: impl Fn(i32) -> Result<u32>,
    ) -> Result<Self> {
        let compute_capability = (attribute(75)?, attribute(76)?);
        Ok(Self {
            kind: DeviceKind::Cuda,
            ordinal,
            name,
            architecture: Self::sm(compute_capability),
            driver_version,
            total_memory,
            compute_capability,
            multiprocessors: attribute(16)?,
            warp_size: attribute(10)?,
            max_threads_per_block: attribute(1)?,
            max_block: [attribute(2)?, attribute(3)?, attribute(4)?],
            max_grid: [attribute(5)?, attribute(6)?, attribute(7)?],
            max_shared_per_block: attribute(97)?.max(attribute(8)?) as usize,
            cooperative_launch: attribute(95)? != 0,
        })
    }

    pub(crate) fn sm((major, minor): (u32, u32)) -> String {
        format!("sm_{major}{minor}")
    }

    /// Such as `cuda:0`.
    pub(crate) fn id(&self) -> String {
        match self.kind {
            DeviceKind::Cuda => format!("cuda:{}", self.ordinal),
            DeviceKind::Hip => format!("hip:{}", self.ordinal),
            DeviceKind::Virtual => format!("virtual:{}", self.ordinal),
        }
    }
}

impl Device {
    /// The device that `WARPGLASS_DEVICE` [names](Self::named). Without that, the first NVIDIA GPU if
    /// there is one, else the first AMD GPU, else a [new virtual GPU](Self::new_virtual). A vendor's
    /// library that does not work, or that crashes or hangs when it is tried in a child process, is
    /// passed over with a warning on standard error.
    ///
    /// # Errors
    /// If the device that was named cannot be opened.
    pub fn new() -> Result<Self> {
        let choice = env::var_os("WARPGLASS_DEVICE").unwrap_or_default();
        if !choice.is_empty() {
            return Self::named(&choice.to_string_lossy())
                .map_err(|error| error.with_note(&format!("WARPGLASS_DEVICE is {choice:?}")));
        }
        choose::default()
    }

    /// The device with this name: `cuda`, `cuda:N`, `hip`, `hip:N` or `virtual`.
    ///
    /// # Errors
    /// [`ErrorKind::NoDevice`].
    pub fn named(name: &str) -> Result<Self> {
        let (kind, ordinal) = name.split_once(':').unwrap_or((name, "0"));
        match (kind, ordinal.parse()) {
            _ if name == "virtual" => Self::new_virtual(),
            ("cuda", Ok(ordinal)) => Self::cuda(ordinal),
            ("hip", Ok(ordinal)) => Self::hip(ordinal),
            _ => Err(Error::new(ErrorKind::NoDevice, format!("{name:?} is not a device's name"))
                .with_help(
                    "use `cuda`, `hip` or `virtual`; or `cuda:N` or `hip:N` for GPU number N",
                )),
        }
    }

    /// An NVIDIA GPU, through its primary context, which other CUDA libraries share. Each call with
    /// one ordinal gives the same device, which stays open until the process ends.
    ///
    /// # Errors
    /// [`ErrorKind::NoDevice`], saying whether the driver or the GPU is missing.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        choose::open(Vendor::Cuda, ordinal)
    }

    /// An AMD GPU, through ROCm 5, 6 or 7. Each call with one ordinal gives the same device, which stays
    /// open until the process ends.
    ///
    /// # Errors
    /// [`ErrorKind::NoDevice`], saying what is missing, or how ROCm crashed when it was tried.
    pub fn hip(ordinal: usize) -> Result<Self> {
        choose::open(Vendor::Hip, ordinal)
    }

    /// A fresh virtual H100. It shares nothing with any other, so a fault on it stops no other.
    /// [`VirtualOptions`] chooses its settings.
    ///
    /// # Errors
    /// If one of the virtual GPU's environment variables has a bad value.
    pub fn new_virtual() -> Result<Self> {
        VirtualOptions::new().open()
    }

    pub(crate) fn with_options(options: &VirtualOptions, fallback: Option<String>) -> Result<Self> {
        let config = options.config()?;
        let is_ascending = config.block_order == BlockOrder::Ascending;
        let (backend, info) = VirtualGpu::open(config);
        let mut context = Context::new(Box::new(backend), info);
        (context.pooled, context.starts_blocks_in_order) = (options.pool, is_ascending);
        Self::over(context, fallback)
    }

    pub(crate) fn over(context: Context, fallback: Option<String>) -> Result<Self> {
        let context = Arc::new(context);
        let default_queue = Queue::live(&context)?;
        Ok(Self(Arc::new(Shared { context, default_queue, fallback, locals: Locals::default() })))
    }

    /// Its identity and limits.
    pub fn info(&self) -> &DeviceInfo {
        &self.0.context.info
    }

    /// Its default stream, which is an ordinary stream and does not hold up others.
    pub fn stream(&self) -> Stream {
        Stream::new(self.clone(), self.0.default_queue.clone())
    }

    /// Another stream, whose work may overlap that of the rest.
    ///
    /// # Errors
    /// If the driver fails.
    pub fn new_stream(&self) -> Result<Stream> {
        Ok(Stream::new(self.clone(), Queue::live(self.context())?))
    }

    /// Blocks until the work on all of its streams has finished.
    ///
    /// # Errors
    /// If a kernel has faulted.
    pub fn synchronize(&self) -> Result<()> {
        self.context().synchronize_all()
    }

    /// What the virtual GPU has found so far that did not stop a kernel, warnings included. Each
    /// is listed once, with its count. Hardware has none.
    pub fn findings(&self) -> Vec<Finding> {
        self.context().backend.findings(false)
    }

    /// How many more findings there would be, but for [suppressions](VirtualOptions::suppress).
    pub fn suppressed(&self) -> u64 {
        self.context().backend.findings(true).len() as u64
    }

    /// How much of its memory is free, in use and pooled.
    ///
    /// # Errors
    /// If the driver fails.
    pub fn memory_usage(&self) -> Result<MemoryUsage> {
        let free = self.context().backend.free_memory()?;
        let pool = &self.context().state().pool;
        let driver_allocations = pool.driver_allocations;
        Ok(MemoryUsage {
            free,
            in_use: pool.used_bytes,
            pooled: pool.idle_bytes,
            driver_allocations,
        })
    }

    /// Gives the pool's memory back to the driver, for other libraries to use, after waiting for
    /// the work that last used it. An allocation that would otherwise fail does this itself.
    pub fn trim(&self) {
        self.context().trim();
    }

    /// This device's own value of type `T`, made on first use: a place for a library to keep its
    /// compiled kernels. A value that holds a `Stream` or a `Device` is never dropped.
    pub fn local<T: Default + Send + Sync + 'static>(&self) -> &T {
        self.0.locals.get()
    }

    pub(crate) fn context(&self) -> &Arc<Context> {
        &self.0.context
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let info = self.info();
        match (&self.0.fallback, info.kind) {
            (Some(reason), _) => write!(f, "{} (virtual, as {reason})", info.name),
            (None, DeviceKind::Virtual) => write!(f, "{} (virtual)", info.name),
            (None, _) => write!(f, "{} ({})", info.name, info.id()),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device {} ({})", self.info().id(), self.info().name)
    }
}
