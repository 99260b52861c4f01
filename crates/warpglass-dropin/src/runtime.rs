//! The runtime API (`libcudart`), versions 12 and 13, on top of the driver's entry points.
//!
//! Each function is exported with the prefix `warpglass_`. The files that programs link against,
//! `libcudart.so.12` and `.13`, only jump to those; `runtime_entry_points.txt` says from where to
//! where. A function whose signature differs in version 12 has a twin whose name ends in `_12`.
//!
//! The values of `cudaError_t` are those of `CUresult`, with a few more.

mod batch;
mod copy;
mod device;
mod graph;
mod graph_nodes;
mod launch;
mod memory;
mod names;
mod properties;
mod registry;
pub mod status;
mod stream;

use std::sync::atomic::{AtomicBool, Ordering};

use crate::api::context::{PRIMARY, cuDevicePrimaryCtxRetain};
use crate::boundary::{self, Result};
use crate::code::{Code, DEVICE_UNAVAILABLE};
use crate::driver::{self, Driver};
use crate::pointer::Out;

pub use self::status::take_last as take_last_error;

/// Runs the body of a function that does not start the driver, so that the program can still fork.
pub fn enter_without_driver(symbol: &'static str, body: impl FnOnce() -> Result) -> Code {
    status::remember(boundary::enter(symbol, body))
}

/// Runs the body of a function that starts the driver, and needs no context.
pub fn enter_bare(symbol: &'static str, body: impl FnOnce() -> Result) -> Code {
    enter_without_driver(symbol, || driver::initialise().and_then(|()| body()))
}

/// Runs the body of a function that works in the current context, or else in the primary one.
pub fn enter(symbol: &'static str, body: impl FnOnce() -> Result) -> Code {
    enter_bare(symbol, || have_context().and_then(|()| body()))
}

fn have_context() -> Result {
    let mut driver = Driver::lock()?;
    if driver.top().is_some_and(|context| context != PRIMARY || driver.is_primary_active()) {
        return Ok(());
    }
    drop(driver);
    use_primary()
}

/// Makes the primary context current. The runtime holds one reference to it, for good.
fn use_primary() -> Result {
    static RETAINED: AtomicBool = AtomicBool::new(false);
    let was_active = Driver::lock()?.is_primary_active();
    if !(was_active && RETAINED.load(Ordering::Relaxed)) {
        // After a kernel's fault, not even a reset gives the process the device back.
        Out::receive(|out| cuDevicePrimaryCtxRetain(out, 0)).map_err(|_| DEVICE_UNAVAILABLE)?;
        if RETAINED.swap(true, Ordering::Relaxed) {
            Driver::lock()?.primary_retains -= 1;
        }
    }
    crate::api::context::cuCtxSetCurrent(PRIMARY)?;
    if was_active { Ok(()) } else { registry::reload_managed() }
}

/// Exports functions that run inside [`enter`], in the syntax of `entry_points!`.
macro_rules! runtime_calls {
    ($($items:tt)*) => {
        $crate::boundary::exported!("warpglass_" $crate::runtime::enter; $($items)*);
    };
}

/// The same for [`enter_bare`].
macro_rules! bare_runtime_calls {
    ($($items:tt)*) => {
        $crate::boundary::exported!("warpglass_" $crate::runtime::enter_bare; $($items)*);
    };
}

/// Exports, through one of those two macros, functions that only call the driver's.
macro_rules! as_in_driver {
    ($calls:ident: $(
        $name:ident $(| $alias:ident)* => $driver:ident($($parameter:ident: $type:ty),* $(,)?);
    )*) => {
        $calls!($(
            #[also($($alias),*)]
            fn $name($($parameter: $type),*) {
                $driver($($parameter),*)
            }
        )*);
    };
}

pub(crate) use {as_in_driver, bare_runtime_calls, runtime_calls};
