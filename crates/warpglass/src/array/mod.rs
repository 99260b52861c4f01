//! N-dimensional arrays on a device, which broadcast and print as NumPy's do.
//!
//! Operators and maths functions build an [`Expr`], which runs as one kernel when it is evaluated,
//! reduced or assigned.
//!
//! ```
//! use warpglass::array::{Array, Keep};
//!
//! let stream = warpglass::Device::new()?.stream();
//! let x = Array::arange(&stream, 0.0f32, 6.0, 1.0)?.reshape([2, 3])?;
//! let centred = &x - x.mean_axis(Keep(1))?;
//! assert_eq!(centred.clone().square().sum()?, 4.0);
//! assert_eq!(centred.to_string(), "[[-1.  0.  1.]\n [-1.  0.  1.]]");
//! # Ok::<(), warpglass::Error>(())
//! ```
//!
//! # Errors
//! Shapes, axes and indices that do not fit are [`InvalidUse`](crate::ErrorKind::InvalidUse), and nothing
//! is changed. An operator cannot return an error, so its expression keeps it, with the operator's line,
//! until it is used. What only the device can see, an integer division by zero or an index out of range
//! in [`Array::take`], is [`BadData`](crate::ErrorKind::BadData) from the next call that waits.

#![allow(clippy::missing_errors_doc)]

mod create;
#[cfg(feature = "cudarc")]
pub mod cudarc;
pub mod dlpack;
mod element;
mod elementwise;
mod expr;
mod files;
mod functions;
mod fuse;
mod gather;
mod host;
mod index;
mod layout;
mod lend;
mod lines;
mod matmul;
mod node;
mod operators;
mod print;
mod random;
mod reader;
mod reduce;
mod shape;
mod storage;
mod views;

use std::marker::PhantomData;

pub use self::element::{Element, Numeric, Real};
pub use self::expr::{Expr, Operand};
pub use self::files::{AnyArray, Safetensors, Saved, save_safetensors};
#[doc(hidden)]
pub use self::fuse::kernel_count;
pub use self::index::{Axes, Cut, Indices, Keep, NewAxis, Shape};
pub use self::lend::{Elements, ElementsMut};
use self::storage::View;
#[doc(inline)]
pub use crate::__cuts as s;
use crate::Stream;

/// Elements in a device's memory, with a shape and strides, and the stream that works on them.
///
/// As in NumPy, a slice or a transpose is another `Array` over the same memory, which lasts as long as
/// any of them. So there is no `Clone`: say [`view`](Self::view) or [`copy`](Self::copy).
pub struct Array<T> {
    view: View,
    element: PhantomData<T>,
}

impl<T: Element> Array<T> {
    fn of(view: View) -> Self {
        debug_assert_eq!(view.dtype, T::DTYPE);
        Self { view, element: PhantomData }
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.view.shape()
    }

    /// How many elements apart the neighbours along each axis lie.
    pub fn strides(&self) -> &[isize] {
        &self.view.layout.strides
    }

    /// The number of axes.
    pub fn ndim(&self) -> usize {
        self.shape().len()
    }

    /// The number of elements.
    #[doc(alias = "size")]
    pub fn len(&self) -> usize {
        self.view.layout.len()
    }

    /// Whether an axis has length 0.
    pub fn is_empty(&self) -> bool {
        self.view.layout.is_empty()
    }

    /// Whether its elements lie side by side in row-major order.
    pub fn is_contiguous(&self) -> bool {
        self.view.layout.is_contiguous()
    }

    /// Where work on it is queued. An expression runs on the stream of its first array.
    pub fn stream(&self) -> &Stream {
        &self.view.stream
    }
}
