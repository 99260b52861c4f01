//! A table of the driver's symbols, and a refusal for each of the driver's and the runtime's that is
//! not implemented.

use crate::boundary::enter;
use crate::code::Code;
use crate::refusals::refusal;
use crate::runtime;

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

macro_rules! unsupported_in_runtime {
    ($symbol:ident) => {
        #[unsafe(export_name = concat!("warpglass_", stringify!($symbol)))]
        extern "C" fn $symbol() -> Code {
            runtime::status::remember(refuse(stringify!($symbol)))
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/entry_points.rs"));

fn refuse(symbol: &'static str) -> Code {
    enter(symbol, || Err(refusal(symbol)))
}
