//! A device must not run a function other than the one that rustc has checked the call against.

use warpglass::ErrorKind::Unsupported;
use warpglass::kernel::*;

use crate::support::refused;
use crate::{once, stream};

#[test]
fn a_plain_function_that_hides_a_marked_one() {
    // It hides the function that the glob imports, but not the type of that name.
    fn max(a: u32, b: u32) -> u32 {
        a + b
    }

    #[kernel]
    fn add(x: &mut u32) {
        *x = max(*x, 1);
    }

    refused(add::cuda_source(), Unsupported, &["`add` calls `max`", "not marked `#[device]`"]);
}

#[test]
fn a_safe_function_under_the_name_of_an_unsafe_one() {
    #[device]
    unsafe fn read(x: &[u32], i: usize) -> u32 {
        // SAFETY: the caller's duty.
        unsafe { *x.get_unchecked(i) }
    }

    // Even the paths of the two are the same.
    {
        fn read(x: &[u32], i: usize) -> u32 {
            x[i]
        }

        #[kernel]
        fn far(x: &mut [u32]) {
            x[0] = read(x, 1 << 20);
        }

        refused(far::cuda_source(), Unsupported, &["`far` calls `read`", "not marked"]);
    }
}

#[test]
fn a_safe_method_under_the_name_of_an_unsafe_one() {
    trait Wrapping {
        fn get_unchecked(&self, i: usize) -> &u32;
    }

    impl Wrapping for [u32; 4] {
        fn get_unchecked(&self, i: usize) -> &u32 {
            &self[i % 4]
        }
    }

    #[device]
    #[derive(Clone, Copy)]
    struct Place(usize);

    #[device]
    impl Place {
        #[allow(dead_code)]
        unsafe fn of(&self, x: &[u32]) -> u32 {
            // SAFETY: the caller's duty.
            unsafe { *x.get_unchecked(self.0) }
        }
    }

    trait Checked {
        fn of(self, x: &[u32]) -> u32;
    }

    impl Checked for Place {
        fn of(self, x: &[u32]) -> u32 {
            x[self.0]
        }
    }

    #[kernel]
    fn built_in(x: &mut [[u32; 4]]) {
        x[0][0] = *x[0].get_unchecked(1 << 20);
    }

    #[kernel]
    fn own(x: &mut [u32]) {
        x[0] = Place(1 << 20).of(x);
    }

    refused(built_in::cuda_source(), Unsupported, &["`get_unchecked`", "is `unsafe`"]);
    refused(own::cuda_source(), Unsupported, &["`own` calls `of`", "is `unsafe`"]);
}

#[test]
fn a_trait_in_scope_does_not_change_what_the_macros_write() {
    #[allow(dead_code)]
    trait Everywhere {
        fn add<T>(&self, _: usize) -> u32 {
            1 << 30
        }
        fn name<T>(&self, _: &T, _: &str) {}
    }

    impl<T> Everywhere for T {}

    #[kernel]
    fn through_shared(x: &mut u32, #[shared] room: &mut [u32]) {
        room[0] = *x;
        *x += room[0];
    }

    let stream = stream();
    let mut x = stream.upload(&[4]).unwrap();
    through_shared::launch(&stream, once(), &mut x, 1).unwrap();
    assert_eq!(stream.download(&x).unwrap(), [8]);
}

/// What the macros write is `unsafe`, and must not count against the crate that uses them.
#[forbid(unsafe_code)]
#[test]
fn generic_functions_over_borrowed_types_are_recognised_and_need_no_unsafe_code() {
    #[device]
    #[derive(Clone, Copy, PartialEq)]
    enum Side {
        Left,
    }

    #[device]
    struct Pair<T>(T, T);

    #[device]
    impl<T: Copy> Pair<T> {
        fn with<U: Copy>(&self, other: U) -> (T, U) {
            (self.0, other)
        }
    }

    #[device]
    fn pick<T: Copy, const N: usize>(side: Side, pairs: &[Pair<T>; N]) -> &Pair<T> {
        &pairs[if side == Side::Left { 0 } else { N - 1 }]
    }

    #[kernel]
    fn first(x: &[u32], y: &mut u32) {
        *y = *pick(Side::Left, &[Pair(&x[1], &x[0])]).with(0u8).0;
    }

    let stream = stream();
    let (x, mut y) = (stream.upload(&[3, 5]).unwrap(), stream.zeros(1).unwrap());
    first::launch(&stream, once(), &x, &mut y).unwrap();
    assert_eq!(stream.download(&y).unwrap(), [5]);
}
