//! Short-lived arrays that stay off the heap. A launch makes three, and its whole budget is some
//! hundred nanoseconds, of which a growable small vector took half.

use std::mem::MaybeUninit;

/// Lends `work` the `len` values that `value` gives by index. Up to `N` of them are on the stack.
#[inline(always)]
pub(crate) fn with_scratch<const N: usize, T: Copy, R>(
    len: usize,
    mut value: impl FnMut(usize) -> T,
    work: impl FnOnce(&mut [T]) -> R,
) -> R {
    let (mut stack, mut heap) = ([const { MaybeUninit::<T>::uninit() }; N], Vec::new());
    let room = stack.get_mut(..len).unwrap_or_else(|| {
        heap.reserve_exact(len);
        &mut heap.spare_capacity_mut()[..len]
    });
    for (index, slot) in room.iter_mut().enumerate() {
        slot.write(value(index));
    }
    // SAFETY: every element has just been written.
    work(unsafe { std::slice::from_raw_parts_mut(room.as_mut_ptr().cast(), len) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_values_are_the_same_on_the_stack_and_past_it() {
        for len in 0..8 {
            let squares = with_scratch::<4, _, _>(len, |index| index * index, |lent| lent.to_vec());
            assert_eq!(squares, (0..len).map(|index| index * index).collect::<Vec<_>>());
        }
    }
}
