//! Work on each line along one axis: running sums and sorting. The algorithms do it, on a copy whose lines
//! are contiguous.

use super::create::positions;
use super::elementwise::cast;
use super::expr::{IntoNode, methods};
use super::functions::{self as f, describe};
use super::fuse::{self, Formula};
use super::index::Int;
use super::shape::{self, Tuple};
use super::{Array, Element, Expr};
use crate::algo::{self, Ascending, Class};
use crate::{Error, ErrorKind, Result};

/// An array with the axis of its lines moved to the end.
struct Lines<T> {
    array: Array<T>,
    axis: usize,
    len: usize,
}

impl<T: Element> Lines<T> {
    fn new(x: super::expr::Built, axis: impl Int) -> Result<Self> {
        let x = x?;
        let axis = shape::axis(axis.widen(), &x.shape)?;
        let view = x.stored(x.stream()?)?;
        let array = Array::of(view.with(view.layout.with_axis_moved(axis, x.shape.len() - 1)));
        Ok(Self { array, axis, len: x.shape[axis] })
    }

    /// A contiguous result with the axis back in its place.
    fn restore<U: Element>(&self, result: Array<U>) -> Result<Array<U>> {
        result.with(result.view.layout.with_axis_moved(result.ndim() - 1, self.axis)).contiguous()
    }

    /// A copy in which every NaN sorts last.
    fn keys(&self) -> Expr<T> {
        match T::DTYPE.class() {
            Class::Float => {
                let nan = T::from_word(u64::MAX >> (65 - 8 * size_of::<T>()));
                self.array.equal(&self.array).if_else(&self.array, nan)
            }
            _ => Expr::from(&self.array),
        }
    }

    fn has_several(&self) -> bool {
        self.array.len() > self.len && self.len > 1
    }

    /// The number of the line that each position is in.
    fn numbers(&self, positions: Expr<u64>) -> Result<Array<u32>> {
        if self.array.len() / self.len > u32::MAX as usize {
            let cause = format!("the shape {} has 2^32 lines or more", Tuple(self.array.shape()));
            return Err(Error::new(ErrorKind::Unsupported, cause).with_help("sort it in slices"));
        }
        (positions / self.len as u64).cast().eval_on(self.array.stream())
    }

    /// Sorts everything at once, and then by line, which is stable.
    fn sort(&self) -> Result<Array<T>> {
        let keys = self.keys().eval()?;
        if self.has_several() {
            let lines = self.numbers(positions(keys.shape()))?;
            sort_pairs(&keys, &lines)?;
            sort_pairs(&lines, &keys)?;
        } else if self.len > 1 {
            algo::sort(keys.stream(), keys.elements_mut()?.as_slice_mut(), Ascending)?;
        }
        self.restore(keys)
    }

    fn argsort(&self) -> Result<Array<usize>> {
        // Adding zero makes the two zeros one key.
        let zero = T::default().into_node();
        let keys =
            Expr::<T>::call(describe::<f::add<T::Stored>>(), [self.keys().node, zero]).eval()?;
        let places = positions(keys.shape()).eval_on(keys.stream())?;
        if self.len > 1 {
            sort_pairs(&keys, &places)?;
        }
        if self.has_several() {
            sort_pairs(&self.numbers(Expr::from(&places))?, &places)?;
        }
        let within = Formula::of(&*(&places % self.len.max(1) as u64).node?);
        fuse::assign(&places.view, &within)?;
        self.restore(Array::of(places.view))
    }

    fn cumsum(&self) -> Result<Array<T::Sum>> {
        let sums = cast::<T, T::Sum>(IntoNode::<T>::into_node(&self.array)).eval()?;
        algo::sum_lines(sums.stream(), sums.elements_mut()?.as_slice_mut(), self.len)?;
        self.restore(sums)
    }
}

fn sort_pairs<K: Element, V: Element>(keys: &Array<K>, values: &Array<V>) -> Result<()> {
    let (mut lent_keys, mut values) = (keys.elements_mut()?, values.elements_mut()?);
    algo::sort_pairs(keys.stream(), lent_keys.as_slice_mut(), values.as_slice_mut(), Ascending)
}

methods! {
    [T: Element] T, [&] {
        /// The running sums along an axis.
        fn cumsum(x, axis: impl Int) -> Result<Array<T::Sum>> {
            Lines::<T>::new(x, axis)?.cumsum()
        }

        /// A copy in which each line along an axis rises, with any NaN last.
        fn sort(x, axis: impl Int) -> Result<Array<T>> {
            Lines::<T>::new(x, axis)?.sort()
        }

        /// The indices along an axis that would [`sort`](Self::sort) it. Equal elements keep their order.
        fn argsort(x, axis: impl Int) -> Result<Array<usize>> {
            Lines::<T>::new(x, axis)?.argsort()
        }
    }
}
