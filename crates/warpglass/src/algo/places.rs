//! Where an algorithm runs, and where its results go. These types are made by `Into`, at the call.

use crate::{Buffer, DeviceType, PinnedBuffer, Slice, SliceMut, Stream};

/// Where an algorithm runs and gets its scratch memory.
///
/// | Pass | Scratch comes from |
/// |---|---|
/// | `&stream` | The device's pool, to which it returns without blocking |
/// | `(&stream, &mut workspace)` | That buffer or slice of `u8`, of the size that [`scratch`](super::scratch) gives |
///
/// A workspace may hold anything before a call, and holds nothing of use after it.
#[derive(Debug)]
pub struct On<'a> {
    pub(super) stream: &'a Stream,
    pub(super) workspace: Option<SliceMut<'a, u8>>,
}

impl<'a> From<&'a Stream> for On<'a> {
    fn from(stream: &'a Stream) -> Self {
        Self { stream, workspace: None }
    }
}

impl<'a, W: Into<SliceMut<'a, u8>>> From<(&'a Stream, W)> for On<'a> {
    fn from((stream, workspace): (&'a Stream, W)) -> Self {
        Self { stream, workspace: Some(workspace.into()) }
    }
}

/// The data of a scan or a sort: `&mut buffer` to work in place, or `(&input, &mut output)` of equal
/// lengths. Slices serve as well as buffers.
pub struct InOut<'a, T, U = T> {
    /// `None` in place.
    pub(super) input: Option<Slice<'a, T>>,
    pub(super) output: SliceMut<'a, U>,
}

impl<'a, T, U, I: Into<Slice<'a, T>>, O: Into<SliceMut<'a, U>>> From<(I, O)> for InOut<'a, T, U> {
    fn from((input, output): (I, O)) -> Self {
        Self { input: Some(input.into()), output: output.into() }
    }
}

/// Where the number of an algorithm's results goes.
///
/// | Pass | The call |
/// |---|---|
/// | `&mut count`, a `usize` | Blocks until the number is known |
/// | A buffer or a slice of one `usize` | Does not block, and can be captured in a graph |
pub struct Count<'a>(pub(super) Destination<'a, usize>);

pub(super) enum Destination<'a, T> {
    Host(&'a mut T),
    Device(SliceMut<'a, T>),
}

impl<'a> From<&'a mut usize> for Count<'a> {
    fn from(count: &'a mut usize) -> Self {
        Self(Destination::Host(count))
    }
}

macro_rules! from_memory {
    ($($generic:ty, $counted:ty;)*) => {$(
        impl<'a, T: DeviceType> From<$generic> for InOut<'a, T> {
            fn from(data: $generic) -> Self {
                Self { input: None, output: data.into() }
            }
        }

        impl<'a> From<$counted> for Count<'a> {
            fn from(count: $counted) -> Self {
                Self(Destination::Device(count.into()))
            }
        }
    )*};
}

from_memory! {
    &'a mut Buffer<T>, &'a mut Buffer<usize>;
    &'a mut PinnedBuffer<T>, &'a mut PinnedBuffer<usize>;
    &'a mut SliceMut<'_, T>, &'a mut SliceMut<'_, usize>;
    SliceMut<'a, T>, SliceMut<'a, usize>;
}
