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
use crate::{Result, Stream, bf16, f16};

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
    /// `start`, `start + step` and so on, up to but without `end`.
    ///
    /// For floats, a value that misses `end` only by the rounding of the three numbers counts as `end`, so
    /// from 0 to 1 by 0.01 there are 100 in every type. No element is rounded to `end`.
    pub fn arange(stream: &Stream, start: T, end: T, step: T) -> Result<Self> {
        let [from, to, by] = [start, end, step].map(Scalar::cast::<f64>);
        if by == 0.0 || !(from.is_finite() && to.is_finite() && by.is_finite()) {
            let cause = format!("cannot count from {start} to {end} in steps of {step}");
            return Err(invalid(cause, "all three must be finite, and the step not 0"));
        }
        if T::DTYPE.class() == Class::Float {
            let len = float_range_len(from, to, by, T::DTYPE);
            let values = positions(&[len]).cast::<f64>() * by + from;
            let last = next_float(end, by < 0.0).cast::<f64>();
            let values = if by > 0.0 { values.minimum(last) } else { values.maximum(last) };
            return values.cast().eval_on(stream);
        }
        let [from, to, by] = [start, end, step].map(Scalar::cast::<i128>);
        let len = (((to - from) * by.signum()).max(0) as u128).div_ceil(by.unsigned_abs());
        (positions(&[len as usize]).cast::<T>() * step + start).eval_on(stream)
    }
}

/// How many steps it takes to reach `to`. The three numbers have been rounded to `dtype`.
fn float_range_len(from: f64, to: f64, by: f64, dtype: DType) -> usize {
    let digits = match dtype {
        DType::F16 => f16::MANTISSA_DIGITS,
        DType::BF16 => bf16::MANTISSA_DIGITS,
        DType::F32 => f32::MANTISSA_DIGITS,
        _ => f64::MANTISSA_DIGITS,
    };
    // Half a unit in the last place. Small whole numbers and powers of two are taken to be meant exactly.
    let rounding = |x: f64| {
        let power = f64::from_bits(x.to_bits() & f64::INFINITY.to_bits());
        let half_unit = power / (1u64 << digits) as f64;
        if x.fract() == 0.0 && half_unit < 1.0 || x.abs() == power { 0.0 } else { half_unit }
    };
    let steps = (to - from) / by;
    let doubt = (rounding(from) + rounding(to) + steps * rounding(by)) / by.abs();
    let is_whole = (steps - steps.round()).abs() <= doubt + steps * f64::EPSILON;
    let has_start = if by > 0.0 { from < to } else { from > to };
    (if is_whole { steps.round() } else { steps.ceil() } as usize).max(has_start.into())
}

/// The neighbour of a finite float.
fn next_float<T: Numeric>(x: T, is_upwards: bool) -> T {
    let (word, sign) = (x.to_word(), 1 << (8 * size_of::<T>() - 1));
    T::from_word(match (word & !sign, word & sign == 0) {
        (0, _) if is_upwards => 1,
        (0, _) => sign | 1,
        (_, is_positive) if is_positive == is_upwards => word + 1,
        _ => word - 1,
    })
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
