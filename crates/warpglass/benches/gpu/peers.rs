//! The raw driver, CUB and Thrust, called with nothing of Warpglass in between.

use std::ffi::{CString, c_char, c_int, c_uint, c_void};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::ptr::null_mut;

use libloading::Library;

use crate::Outcome;

pub type SumToHost = unsafe extern "C" fn(u64, c_int) -> f32;

/// `Arrays` in `peers.cu`.
#[repr(C)]
pub struct Addresses {
    pub arrays: [u64; 5],
    pub lengths: [c_int; 2],
}

/// The functions of `peers.cu`.
pub struct Peers {
    pub cub_version: c_int,
    /// Runs the named workload some times over, and gives the milliseconds that the device took.
    pub run: unsafe extern "C" fn(*const c_char, *const Addresses, c_int) -> f32,
    pub cub_sum_to_host: SumToHost,
    pub thrust_sum_to_host: SumToHost,
}

impl Peers {
    /// `built` is a library that was made from `peers.cu` earlier, which saves a minute.
    pub fn load(built: Option<PathBuf>) -> Outcome<Self> {
        let dir = tempfile::tempdir()?;
        let library = built.map_or_else(|| build(dir.path()), Ok)?;
        // SAFETY: the library was built from `peers.cu`, whose signatures these are, and it is
        // never unloaded.
        unsafe {
            let library = Box::leak(Box::new(Library::new(library)?));
            Ok(Self {
                cub_version: library.get::<extern "C" fn() -> c_int>(b"cub_version")?(),
                run: *library.get(b"run_workload")?,
                cub_sum_to_host: *library.get(b"cub_sum_to_host")?,
                thrust_sum_to_host: *library.get(b"thrust_sum_to_host")?,
            })
        }
    }
}

fn build(dir: &Path) -> Outcome<PathBuf> {
    let (source, library) = (dir.join("peers.cu"), dir.join("libpeers.so"));
    std::fs::write(&source, include_str!("peers.cu"))?;
    let status = Command::new("nvcc")
        .args(["-O3", "-arch=native", "-shared", "-Xcompiler=-fPIC", "-o"])
        .args([&library, &source])
        .status()
        .map_err(|error| format!("cannot run nvcc, which builds the peers: {error}"))?;
    if status.success() { Ok(library) } else { Err("nvcc could not build the peers".into()) }
}

type Object = *mut c_void;
#[rustfmt::skip]
type Launch = unsafe extern "C" fn(
    Object, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Object, *mut Object, *mut Object,
) -> c_int;

/// A kernel and a stream in the first GPU's primary context.
pub struct RawKernel {
    launch: Launch,
    synchronize: unsafe extern "C" fn(Object) -> c_int,
    set_current: unsafe extern "C" fn(Object) -> c_int,
    context: Object,
    function: Object,
    stream: Object,
}

impl RawKernel {
    pub fn load(ptx: &str, name: &str) -> Outcome<Self> {
        type Load = unsafe extern "C" fn(*mut Object, *const c_char) -> c_int;
        type Find = unsafe extern "C" fn(*mut Object, Object, *const c_char) -> c_int;
        type Create = unsafe extern "C" fn(*mut Object, c_uint) -> c_int;
        type Retain = unsafe extern "C" fn(*mut Object, c_int) -> c_int;
        type Use = unsafe extern "C" fn(Object) -> c_int;
        const NON_BLOCKING: c_uint = 1;

        let (ptx, name) = (CString::new(ptx)?, CString::new(name)?);
        let [mut context, mut module, mut function, mut stream] = [null_mut(); 4];
        // SAFETY: these are the signatures of `cuda.h`, and the library is never unloaded.
        unsafe {
            let driver = Box::leak(Box::new(Library::new("libcuda.so.1")?));
            assert_eq!(driver.get::<Retain>(b"cuDevicePrimaryCtxRetain")?(&mut context, 0), 0);
            let set_current = *driver.get::<Use>(b"cuCtxSetCurrent")?;
            assert_eq!(set_current(context), 0);
            assert_eq!(driver.get::<Load>(b"cuModuleLoadData")?(&mut module, ptx.as_ptr()), 0);
            let find = driver.get::<Find>(b"cuModuleGetFunction")?;
            assert_eq!(find(&mut function, module, name.as_ptr()), 0);
            assert_eq!(driver.get::<Create>(b"cuStreamCreate")?(&mut stream, NON_BLOCKING), 0);
            let (launch, synchronize) =
                (*driver.get(b"cuLaunchKernel")?, *driver.get(b"cuStreamSynchronize")?);
            Ok(Self { launch, synchronize, set_current, context, function, stream })
        }
    }

    /// Launches one block.
    ///
    /// # Safety
    /// `arguments` must point to what the kernel takes.
    #[inline]
    pub unsafe fn launch(&self, threads: u32, arguments: &mut [Object]) {
        let Self { launch, function, stream, .. } = *self;
        // SAFETY: the caller vouches for the arguments.
        let status = unsafe {
            launch(function, 1, 1, 1, threads, 1, 1, 0, stream, arguments.as_mut_ptr(), null_mut())
        };
        assert_eq!(status, 0);
    }

    /// Runs `launches` with the context current, and waits for them. It leaves the thread with no context,
    /// as one that uses only Warpglass has.
    pub fn in_context<R>(&self, launches: impl FnOnce() -> R) -> R {
        // SAFETY: the context and the stream are alive.
        unsafe {
            assert_eq!((self.set_current)(self.context), 0);
            let result = launches();
            assert_eq!((self.synchronize)(self.stream), 0);
            assert_eq!((self.set_current)(null_mut()), 0);
            result
        }
    }
}
