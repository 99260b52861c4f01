//! A shared library that computes on Python's arrays where they are. `main.py` calls it with CuPy's.

use std::ffi::c_void;
use std::ptr::{NonNull, null_mut};
use std::sync::LazyLock;

use warpglass::array::Array;
use warpglass::array::dlpack::{Tensor, stream_handle};
use warpglass::{Device, Result, Stream};

static STREAM: LazyLock<Result<Stream>> = LazyLock::new(|| Device::cuda(0)?.new_stream());

/// Prints an error, as Python cannot take one.
fn on_stream<T>(call: impl FnOnce(&Stream) -> Result<T>) -> Option<T> {
    let stream = STREAM.as_ref().inspect_err(|error| eprintln!("{error}")).ok()?;
    call(stream).inspect_err(|error| eprintln!("{error}")).ok()
}

/// The stream that a tensor must be readied for, or 0.
#[unsafe(no_mangle)]
pub extern "C" fn stream() -> usize {
    on_stream(stream_handle).unwrap_or(0)
}

/// Subtracts each column's mean in place, and returns a tensor of the means, or null.
///
/// # Safety
/// `matrix` is a `DLManagedTensorVersioned` that is ready for [`stream`], and that the caller gives up.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn centre(matrix: NonNull<c_void>) -> *mut c_void {
    // SAFETY: the caller vouches for it.
    let matrix = unsafe { Tensor::from_raw(matrix) };
    let means = on_stream(|stream| {
        let matrix = Array::<f32>::from_dlpack(stream, matrix)?;
        let means = matrix.mean_axis(0)?;
        matrix.assign(&matrix - &means)?;
        stream.synchronize()?;
        means.to_dlpack()
    });
    means.map_or(null_mut(), |means| means.into_raw().as_ptr())
}
