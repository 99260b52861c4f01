//! The driver's status codes, as causes and cures.

use std::ffi::{CStr, c_char};
use std::ptr;

use super::api::{Api, OUT_OF_MEMORY, SUCCESS, Status};
use crate::{Error, ErrorKind, Result};

impl Api {
    /// `action` completes "the driver could not ...".
    #[inline]
    pub(super) fn check(&self, status: Status, action: &str) -> Result<()> {
        if status == SUCCESS { Ok(()) } else { Err(self.explain(status, action)) }
    }

    #[cold]
    pub(super) fn explain(&self, status: Status, action: &str) -> Error {
        let description = self.describe(status);
        if let Some(fault) = fault(status) {
            return Error::new(ErrorKind::Fault, format!("a kernel {fault}"))
                .with_note(&format!("the driver reported it when asked to {action}: {description}"))
                .with_note("this process cannot use the GPU again")
                .with_help(
                    "run with WARPGLASS_DEVICE=virtual to see the kernel, the thread and the line",
                );
        }
        let (kind, help) = match status {
            3 | 4 => (
                ErrorKind::Driver,
                "a forked child or an exiting process cannot use the GPU; spawn a new process",
            ),
            OUT_OF_MEMORY => (
                ErrorKind::OutOfMemory { requested: 0 },
                "drop buffers and call `Device::trim`, or stop other programs that use the GPU",
            ),
            46 => (ErrorKind::NoDevice, "another process holds the GPU; see `nvidia-smi`"),
            209 | 218 | 200 => (ErrorKind::Compile, "correct the PTX, or its `.target`"),
            222 => (ErrorKind::Compile, "update the driver, or use an older compiler"),
            701 | 720 => (ErrorKind::LaunchLimit, "launch fewer threads or blocks"),
            702 => (
                ErrorKind::Fault,
                "a GPU that drives a display limits a kernel's time; split up the work",
            ),
            801 => (ErrorKind::Unsupported, "use another device"),
            912 => (ErrorKind::LaunchLimit, "make the grid a multiple of the kernel's cluster"),
            _ => (
                ErrorKind::Driver,
                "run with WARPGLASS_DEVICE=virtual to see whether the program is at fault, and \
                 check the GPU with `nvidia-smi`",
            ),
        };
        Error::new(kind, format!("the driver could not {action}: {description}")).with_help(help)
    }

    /// The driver's own words for a status, then its name.
    pub(super) fn describe(&self, status: Status) -> String {
        let text = |get: unsafe extern "C" fn(Status, *mut *const c_char) -> Status| {
            let mut text = ptr::null();
            // SAFETY: on success the driver gives a static C string.
            unsafe {
                (get(status, &mut text) == SUCCESS && !text.is_null())
                    .then(|| CStr::from_ptr(text).to_string_lossy())
            }
        };
        match (text(self.cuGetErrorString), text(self.cuGetErrorName)) {
            (Some(words), Some(name)) => format!("{words} ({name})"),
            _ => format!("an error that it has no name for (status {status})"),
        }
    }
}

/// What a kernel did, for the statuses that leave a context unusable.
fn fault(status: Status) -> Option<&'static str> {
    Some(match status {
        700 => "touched memory that is not its own",
        710 => "failed an assertion",
        714 => "overflowed or damaged its stack",
        715 => "ran an illegal instruction",
        716 => "used a misaligned address",
        717 => "used an address in the wrong memory space",
        718 => "jumped to an invalid address",
        719 => "trapped or crashed",
        _ => return None,
    })
}
