//! Every symbol of `entry_points.txt`: a table of them all, and refusals for those not implemented.

use crate::boundary::{Failure, enter, unsupported};
use crate::caller;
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
    if symbol == "cuGetExportTable" && caller::file().is_some_and(|file| is_compiler(&file)) {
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
fn is_compiler(name: &str) -> bool {
    ["libnvrtc", "libnvJitLink", "libnvvm"].iter().any(|compiler| name.starts_with(compiler))
}
