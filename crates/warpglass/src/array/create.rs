//! Arrays that are made on the device: constants and ranges.

use super::element::DType;
use super::expr::IntoNode;
use super::fuse::{self, Formula};
use super::layout::Layout;
use super::node::Node;
use super::shape::{self, invalid};
use super::storage::View;
use super::{Array, Element, Expr, Numeric, Real, Shape};
use crate::algo::Class;
use crate::kernel::Scalar;
use crate::{Result, Stream};

pub fn filled(stream: &Stream, shape: &[usize], dtype: DType, word: u64) -> Result<View> {
    fuse::evaluate(stream, shape, &Formula::of(&Node::value(dtype, word)))
}

/// Each element's place in row-major order. It belongs to no stream, so it needs `eval_on`.
pub fn positions(shape: &[usize]) -> Expr<u64> {
    Expr::of(shape::check(shape).map(|()| Node::position(Layout::contiguous(shape))))
}

impl<T: Element> Expr<T> {
    pub(super) fn eval_on(self, stream: &Stream) -> Result<Array<T>> {
        let node = self.into_node()?;
        fuse::evaluate(stream, &node.shape, &Formula::of(&node)).map(Array::of)
    }
}

impl<T: Element> Array<T> {
    /// Each element is `value`.
    pub fn full(stream: &Stream, shape: impl Shape, value: T) -> Result<Self> {
        filled(stream, &shape::checked(&shape.numbers())?, T::DTYPE, value.to_word()).map(Self::of)
    }

    /// Each element is 0, or `false`.
    pub fn zeros(stream: &Stream, shape: impl Shape) -> Result<Self> {
        let view = View::alloc(stream, &shape::checked(&shape.numbers())?, T::DTYPE)?;
        // SAFETY: the array is new.
        stream.fill(unsafe { view.storage.bytes_mut() }, 0)?;
        Ok(Self::of(view))
    }

    /// Each element is 1, or `true`.
    pub fn ones(stream: &Stream, shape: impl Shape) -> Result<Self> {
        use super::element::Sealed;
        Self::full(stream, shape, T::from_word(<T::Stored as Scalar>::ONE.to_word()))
    }

    /// The identity matrix.
    pub fn eye(stream: &Stream, rows: usize) -> Result<Self> {
        positions(&[rows, 1]).equal(positions(&[rows])).cast().eval_on(stream)
    }
}

impl<T: Numeric> Array<T> {
    /// `start`, `start + step` and so on, up to but without `end`. For floats, rounding decides whether a
    /// value at the end is in; [`linspace`](Self::linspace) has no such doubt.
    pub fn arange(stream: &Stream, start: T, end: T, step: T) -> Result<Self> {
        let [from, to, by] = [start, end, step].map(Scalar::cast::<f64>);
        if by == 0.0 || !(from.is_finite() && to.is_finite() && by.is_finite()) {
            let cause = format!("cannot count from {start} to {end} in steps of {step}");
            return Err(invalid(cause, "all three must be finite, and the step not 0"));
        }
        if T::DTYPE.class() == Class::Float {
            let len = ((to - from) / by).ceil() as usize;
            return (positions(&[len]).cast::<f64>() * by + from).cast().eval_on(stream);
        }
        let [from, to, by] = [start, end, step].map(Scalar::cast::<i128>);
        let len = (((to - from) * by.signum()).max(0) as u128).div_ceil(by.unsigned_abs());
        (positions(&[len as usize]).cast::<T>() * step + start).eval_on(stream)
    }
}

impl<T: Real> Array<T> {
    /// `len` evenly spaced values, of which the first is `start` and the last is `end`.
    pub fn linspace(stream: &Stream, start: T, end: T, len: usize) -> Result<Self> {
        let (from, to, last) = (start.cast::<f64>(), end.cast::<f64>(), len.max(2) - 1);
        let places = positions(&[len]);
        let values = places.clone().cast::<f64>() * ((to - from) / last as f64) + from;
        places.equal(last as u64).if_else(end, values.cast::<T>()).eval_on(stream)
    }
}
