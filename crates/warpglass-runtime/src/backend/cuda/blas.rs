//! Matrix products through cuBLAS, which is loaded when it is first wanted.

use std::env;
use std::ffi::{c_int, c_void};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use super::Cuda;
use super::api::{Driver, Object};
use crate::order::Access;
use crate::toolkit;
use crate::vendor::task::{Gpu, Task};
use crate::vendor::{self, Vendor, loader, verdict};
use crate::{Error, ErrorKind, Result, Slice, SliceMut, Stream, lock};

const ALLOCATION_FAILED: c_int = 3;
/// The default arithmetic, which has no TF32, and no partial sums in 16 bits either.
const FULL_PRECISION: c_int = 16;
const ANY_ALGORITHM: c_int = -1;

function_table! {
    struct Api {
        cublasGetProperty(c_int, *mut c_int) -> c_int;
        cublasCreate_v2(*mut Object) -> c_int;
        cublasSetMathMode(Object, c_int) -> c_int;
        cublasSetStream_v2(Object, Object) -> c_int;
        cublasGetStatusString(c_int) -> *const std::ffi::c_char;
        cublasGemmStridedBatchedEx(
            Object, c_int, c_int, c_int, c_int, c_int, *const c_void,
            u64, c_int, c_int, i64, u64, c_int, c_int, i64,
            *const c_void, u64, c_int, c_int, i64, c_int, c_int, c_int,
        ) -> c_int;
    }
}

/// The elements of a product, by their numbers in `cudaDataType`.
#[derive(Clone, Copy, PartialEq)]
#[allow(missing_docs)]
pub enum GemmType {
    F32 = 0,
    F64 = 1,
    F16 = 2,
    BF16 = 14,
}

/// A batch of matrices.
pub struct GemmOperand<'a> {
    /// From the first element on.
    pub bytes: Slice<'a, u8>,
    /// Whether its lines, whose elements are neighbours, are its columns.
    pub by_columns: bool,
    /// From one line to the next, in elements.
    pub pitch: usize,
    /// From one matrix to the next.
    pub stride: usize,
}

/// `batch` products of `m` by `k` and `k` by `n`.
#[allow(missing_docs)]
pub struct Gemm<'a> {
    pub element: GemmType,
    pub batch: usize,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub a: GemmOperand<'a>,
    pub b: GemmOperand<'a>,
}

/// One for each GPU, by its context. They last as long as the contexts do, which is for good.
static HANDLES: Mutex<Vec<(Object, Object)>> = Mutex::new(Vec::new());

fn load(path: &Path) -> Result<Api, String> {
    // SAFETY: these are cuBLAS's documented signatures.
    unsafe { Api::load(vendor::load(path)?) }
}

/// For a child process, where only a crash matters.
pub(crate) fn try_starting(path: &Path, gpu: &Gpu) -> Option<c_int> {
    let (api, mut handle) = (load(path).ok()?, 0);
    let _visit = Cuda::open(&gpu.library, gpu.ordinal).ok()?.0.visit().ok()?;
    // SAFETY: the call writes one handle.
    Some(unsafe { traced!(path, api.cublasCreate_v2(&mut handle)) })
}

fn open(path: &Path, gpu: &Gpu, driver: &Driver) -> Result<Api, String> {
    let path = &path.canonicalize().map_err(|error| error.to_string())?;
    verdict::of::<()>(&Task::Blas(path.clone(), gpu.clone())).map_err(|crash| crash.explained())?;
    let (api, driver) = (load(path)?, driver.version);
    let mut major = 0;
    // SAFETY: it writes one integer, and needs no GPU.
    unsafe { (api.cublasGetProperty)(0, &mut major) };
    if !(12..=driver.major).contains(&major.unsigned_abs()) {
        return Err(format!("it is for CUDA {major}, and the driver is for CUDA {driver}"));
    }
    Ok(api)
}

fn find(driver: &Driver, ordinal: usize) -> Result<Option<Api>> {
    let gpu = &Gpu { vendor: Vendor::Cuda, library: driver.path.clone(), ordinal };
    match env::var_os("WARPGLASS_CUBLAS").filter(|name| !name.is_empty()).map(PathBuf::from) {
        Some(name) if name == Path::new("off") => Ok(None),
        Some(path) => open(&path, gpu, driver).map(Some).map_err(|cause| {
            let message = format!("cannot use WARPGLASS_CUBLAS, {}: {cause}", path.display());
            Error::new(ErrorKind::Unsupported, message).with_help(
                "name a `libcublas.so` that suits the driver, set it to `off`, or unset it",
            )
        }),
        None => {
            let nvrtc = toolkit::find_for(driver.version).ok().map(|toolkit| toolkit.library);
            let beside = nvrtc.as_deref().and_then(Path::parent).into_iter();
            let folders: Vec<_> = beside
                .flat_map(|folder| [folder.into(), folder.join("../../cublas/lib")])
                .collect();
            let names =
                (12..=driver.version.major).rev().map(|major| format!("libcublas.so.{major}"));
            let copies = |name: String| {
                let on_loader_path = loader::find(&[&name]).into_iter().map(|(path, _)| path);
                folders.iter().map(move |it| it.join(&name)).chain(on_loader_path)
            };
            Ok(names.flat_map(copies).find_map(|path| open(&path, gpu, driver).ok()))
        }
    }
}

/// cuBLAS cannot be recorded into a graph, nor run on the virtual GPU.
fn library(stream: &Stream) -> Result<Option<(&Cuda, &'static Api)>> {
    static API: OnceLock<Result<Option<Api>>> = OnceLock::new();
    let cuda = stream.context().backend.cuda();
    let Some(cuda) = cuda.filter(|cuda| !cuda.driver.stand_in && !stream.is_capturing()) else {
        return Ok(None);
    };
    let api = API.get_or_init(|| find(cuda.driver, stream.device().info().ordinal));
    let api = api.as_ref().map_err(Clone::clone)?;
    Ok(api.as_ref().map(|api| (cuda, api)))
}

impl Api {
    fn check(&self, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: it gives a static string for any status.
        let cause = unsafe { std::ffi::CStr::from_ptr((self.cublasGetStatusString)(status)) };
        let message = format!("cuBLAS could not multiply matrices: {}", cause.to_string_lossy());
        let error = match status {
            ALLOCATION_FAILED => Error::out_of_memory(0, message),
            _ => Error::new(ErrorKind::Driver, message),
        };
        Err(error.with_help("set WARPGLASS_CUBLAS=off to use Warpglass's own kernel"))
    }
}

impl Gemm<'_> {
    /// Whether [`run`](Self::run) can be used on a stream.
    pub fn is_available(stream: &Stream) -> Result<bool> {
        library(stream).map(|library| library.is_some())
    }

    /// Stores the products, contiguous and by rows.
    ///
    /// # Safety
    /// The lengths, pitches and strides fit `i32` and stay within the slices.
    pub unsafe fn run(&self, stream: &Stream, output: SliceMut<'_, u8>) -> Result<()> {
        let (cuda, api) = library(stream)?
            .ok_or_else(|| Error::invalid("cuBLAS is not available", "ask `is_available` first"))?;
        let (a, b, c) = (self.a.bytes.region(), self.b.bytes.region(), output.region());
        let uses =
            [(a.resource, Access::Read), (b.resource, Access::Read), (c.resource, Access::Write)];
        let (_, raw_stream) = stream.live("multiply matrices")?;
        let (wide, narrow) = ([1f64, 0.0], [1f32, 0.0]);
        let (compute, [one, zero]): (c_int, [*const c_void; 2]) = match self.element {
            GemmType::F64 => (70, wide.each_ref().map(|it| std::ptr::from_ref(it).cast())),
            _ => (68, narrow.each_ref().map(|it| std::ptr::from_ref(it).cast())),
        };
        let element = self.element as c_int;

        // SAFETY: with no commands, the first submission orders the stream after the operands' other work,
        // and the second orders their later work after the product. The caller vouches for the sizes.
        unsafe {
            stream.submit(&[], &uses)?;
            let _visit = cuda.visit()?;
            let mut handles = lock(&HANDLES);
            let handle = match handles.iter().find(|(context, _)| *context == cuda.context) {
                Some(&(_, handle)) => handle,
                None => {
                    let mut handle = 0;
                    api.check((api.cublasCreate_v2)(&mut handle))?;
                    api.check((api.cublasSetMathMode)(handle, FULL_PRECISION))?;
                    handles.push((cuda.context, handle));
                    handle
                }
            };
            api.check((api.cublasSetStream_v2)(handle, raw_stream.0))?;
            // cuBLAS goes by columns, so it is asked for the transposes' product in the other order.
            #[rustfmt::skip]
            let status = (api.cublasGemmStridedBatchedEx)(
                handle, self.b.by_columns.into(), self.a.by_columns.into(),
                self.n as c_int, self.m as c_int, self.k as c_int, one,
                b.place.address, element, self.b.pitch as c_int, self.b.stride as i64,
                a.place.address, element, self.a.pitch as c_int, self.a.stride as i64, zero,
                c.place.address, element, self.n as c_int, (self.m * self.n) as i64,
                self.batch as c_int, compute, ANY_ALGORITHM,
            );
            drop(handles);
            stream.submit(&[], &uses)?;
            api.check(status)
        }
    }
}
