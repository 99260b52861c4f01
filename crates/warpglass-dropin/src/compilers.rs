//! Stands between a program and NVIDIA's run-time compilers, so that what they make can be run here
//! and has source lines. The work is still done by whichever copy of them the program chose.
//!
//! A program that is linked against one reaches our functions through a preloaded table of jumps,
//! which is made from `interposed.txt`. One that opens it reaches them through our `dlsym`. This
//! library must not export their names itself: with `-lcuda -lnvrtc`, a linker would find them here
//! and leave the real library out.

mod dlsym;
mod jit_link;
mod keep;
mod nvrtc;

use std::ffi::{CStr, c_void};
use std::sync::OnceLock;

/// One of the compilers.
pub struct Compiler {
    /// The names that its library may have been loaded by.
    sonames: [&'static CStr; 2],
    /// What it returns for an internal error.
    internal_error: i32,
    /// The functions that stand in for those that `dlsym` would give.
    hook: fn(&[u8]) -> Option<*mut c_void>,
    /// The first copy that the program asked `dlsym` about. Any other is left alone.
    opened: OnceLock<Real>,
}

/// A copy of a compiler's library, which stays loaded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Real(usize);

impl Real {
    fn named(name: &CStr) -> Option<Self> {
        // SAFETY: the name is a C string, and nothing is loaded that is not there already.
        let handle = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        (!handle.is_null()).then_some(Self(handle as usize))
    }

    fn holding(address: *mut c_void) -> Option<Self> {
        crate::caller::path_at(address as usize).and_then(|path| Self::named(&path))
    }

    /// A function by its documented name. Early versions of nvJitLink have only decorated ones.
    fn function(self, name: &str) -> Option<*mut c_void> {
        [format!("{name}\0"), format!("__{name}_12_0\0")].iter().find_map(|name| {
            // SAFETY: the handle is from `dlopen`, and the name is a C string.
            let address = unsafe { dlsym::real()(self.0 as *mut c_void, name.as_ptr().cast()) };
            (!address.is_null()).then_some(address)
        })
    }
}

impl Compiler {
    fn linked(&self) -> Option<Real> {
        self.sonames.into_iter().find_map(Real::named)
    }

    fn enter(&self, real: Option<Real>, body: impl FnOnce(Real) -> Status) -> i32 {
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| real.map(body)));
        outcome.ok().flatten().map_or(self.internal_error, |status| status.err().unwrap_or(0))
    }
}

/// An `nvrtcResult` or an `nvJitLinkResult`.
type Status<T = ()> = Result<T, i32>;

/// What both compilers return for an input that they cannot use.
const INVALID_INPUT: i32 = 3;

impl From<crate::boundary::Failure> for i32 {
    fn from(_: crate::boundary::Failure) -> Self {
        INVALID_INPUT
    }
}

/// Calls a function of the real library. The arguments must have the types that it documents.
macro_rules! call {
    (@any $argument:expr) => { _ };
    ($real:ident.$name:ident($($argument:expr),*)) => {
        match $real.function(stringify!($name)).map(|address| {
            use std::{ffi::c_void, mem::transmute};
            #[allow(clippy::macro_metavars_in_unsafe, reason = "no argument needs `unsafe`")]
            // SAFETY: each use passes the documented types, and pointers that the program gave
            // for this very call or that are to buffers of the size that the library asked for.
            unsafe {
                transmute::<*mut c_void, extern "C" fn($(call!(@any $argument)),*) -> i32>(address)(
                    $($argument),*
                )
            }
        }) {
            Some(0) => Ok(()),
            failed => Err(failed.unwrap_or($crate::compilers::INVALID_INPUT)),
        }
    };
}

/// Defines a compiler's hooks. Each is exported with the prefix `warpglass_`, and its body gets the
/// real library as its first argument.
macro_rules! hooks {
    ($compiler:ident;
     $(fn $name:ident($real:ident: Real, $($parameter:ident: $type:ty),* $(,)?) $body:block)*) => {
        $(
            fn $name($real: Real, $($parameter: $type),*) -> Status $body

            const _: () = {
                #[unsafe(export_name = concat!("warpglass_", stringify!($name)))]
                extern "C" fn linked($($parameter: $type),*) -> i32 {
                    $compiler.enter($compiler.linked(), |real| $name(real, $($parameter),*))
                }
            };
        )*

        fn hook(name: &[u8]) -> Option<*mut std::ffi::c_void> {
            $(if name == stringify!($name).as_bytes() {
                extern "C" fn opened($($parameter: $type),*) -> i32 {
                    let real = $compiler.opened.get().copied();
                    $compiler.enter(real, |real| $name(real, $($parameter),*))
                }
                return Some(opened as *mut _);
            })*
            None
        }
    };
}

use {call, hooks};

/// Reads a result that is got with two calls: one for its size, and one to fill a buffer.
fn fetch(
    size: impl FnOnce(*mut usize) -> Status,
    fill: impl FnOnce(*mut u8) -> Status,
) -> Status<Vec<u8>> {
    let mut length = 0;
    size(&raw mut length)?;
    // One more, as not every size counts the NUL.
    let mut bytes = vec![0; length + 1];
    fill(bytes.as_mut_ptr())?;
    bytes.truncate(length);
    Ok(bytes)
}

fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\0').into()
}
