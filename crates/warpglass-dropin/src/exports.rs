//! Every symbol of `entry_points.txt`: a table of them all, and refusals for those not implemented.

use std::ffi::{CStr, c_void};

use crate::boundary::{Failure, enter, unsupported};
use crate::code::Code;

pub struct EntryPoint {
    pub symbol: &'static str,
    /// The CUDA version that introduced this signature.
    pub since: i32,
    /// Never called from here, so its true type does not matter.
    pub address: unsafe extern "C" fn() -> Code,
}

macro_rules! implemented {
    ($symbol:ident) => {
        unsafe extern "C" {
            fn $symbol() -> Code;
        }
    };
}

// The caller cleans up the arguments, so one signature serves all.
macro_rules! unsupported {
    ($symbol:ident) => {
        #[unsafe(no_mangle)]
        extern "C" fn $symbol() -> Code {
            refuse(stringify!($symbol))
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/entry_points.rs"));

fn refuse(symbol: &'static str) -> Code {
    enter(symbol, || Err(refusal(symbol)))
}

fn refusal(symbol: &str) -> Failure {
    let failure = unsupported(format_args!("`{symbol}`"));
    let newer = format!("{symbol}_v2");
    if symbol == "cuGetExportTable" && caller().is_some_and(|file| is_compiler(&file)) {
        failure.quiet()
    } else if symbol == "cuGetExportTable" {
        failure.help(
            "NVIDIA's own libraries (cudart, cuBLAS) need these private tables; only programs \
             that use the driver API can run",
        )
    } else if symbol.starts_with("cuLink") {
        failure.help("compile the code as one PTX module, and load that with cuModuleLoadData")
    } else if ENTRY_POINTS.iter().any(|entry| entry.symbol == newer && entry.since == 3020) {
        failure.help(format!("this is the 32-bit form; cuda.h means `{newer}` by that name"))
    } else {
        failure
    }
}

/// NVIDIA's compilers ask any driver that they find for its private tables, and work without them.
fn is_compiler(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    ["libnvrtc", "libnvJitLink", "libnvvm"].iter().any(|compiler| name.starts_with(compiler))
}

/// The file whose code made the current call.
fn caller() -> Option<String> {
    let mut frames = [std::ptr::null_mut(); 16];
    // SAFETY: the array has room for that many.
    let depth = unsafe { libc::backtrace(frames.as_mut_ptr(), frames.len() as i32) };
    let own = file_at(caller as *const c_void)?;
    // A sanitizer's wrapper of `backtrace` may come before this library's frames.
    let files = frames[..depth as usize].iter().filter_map(|&frame| file_at(frame));
    files.skip_while(|file| *file != own).find(|file| *file != own)
}

fn file_at(address: *const c_void) -> Option<String> {
    // SAFETY: zeroes are a valid `Dl_info`. `dladdr` takes any address, and if it succeeds it gives
    // a C string that lasts while that code is loaded, as code on this thread's stack is.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address, &mut info) != 0 && !info.dli_fname.is_null())
            .then(|| CStr::from_ptr(info.dli_fname).to_string_lossy().into())
    }
}
