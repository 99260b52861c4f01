//! A stand-in for `libcuda.so.1` and `libcudart` that runs kernels on the virtual GPU.
//!
//! It exports every documented entry point of the CUDA 13.5 driver API. Those that it implements
//! answer as an H100's driver was recorded to; the others fail, and say their name in a finding.
//! `entry_points.txt` lists which are which.
//!
//! - `boundary` is what every call passes through: it catches panics and reports mistakes.
//! - `driver` holds what the driver keeps and the virtual GPU does not: contexts and handles.
//! - `backlog` runs the work of streams; `capture` diverts that work into a `graph`.
//! - `caller` finds the program's line behind a call.
//! - `image` finds the PTX in what a program loads, and `linker` joins it.
//! - `python` serves the command's Python hook and the pytest plugin.
//! - `api` has the entry points, a file for each chapter of the driver's manual.
//! - `runtime` has those of `libcudart`, on top of them.
//! - `compilers` makes NVRTC and nvJitLink give PTX with source lines.
//!
//! This library is made to be loaded by `warpglass run`, and has no Rust interface.

#![allow(non_snake_case, clippy::too_many_arguments, reason = "the signatures are CUDA's")]

mod api;
mod backlog;
mod boundary;
mod caller;
mod capture;
mod code;
mod compilers;
mod driver;
mod exports;
mod graph;
mod handle;
mod image;
mod linker;
mod pointer;
mod python;
mod refusals;
mod runtime;
mod transfer;

/// AddressSanitizer refuses to start behind a preloaded library, for fear that it replaces
/// `malloc`. This one does not. A program's own definition of this function takes precedence.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const std::ffi::c_char {
    c"verify_asan_link_order=0".as_ptr()
}
