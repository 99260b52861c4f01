//! What only the whole program shows to be unsupported. It is refused before anything runs.

use warpglass::ErrorKind::Unsupported;
use warpglass::kernel::*;

use crate::support::refused;
use crate::{once, stream};

#[test]
fn functions_that_call_each_other() {
    #[device]
    fn is_even(n: u32) -> bool {
        n == 0 || is_odd(n - 1)
    }

    #[device]
    fn is_odd(n: u32) -> bool {
        n != 0 && is_even(n - 1)
    }

    #[kernel]
    fn parity(n: u32) {
        assert!(is_even(n));
    }

    let phrase = "cannot be recursive, but `is_even` calls `is_odd` calls `is_even`";
    refused(parity::launch(&stream(), once(), 4), Unsupported, &[phrase]);
}

#[test]
fn too_much_static_shared_memory() {
    #[kernel]
    fn large<const N: usize>() {
        let tile = shared![[f32; 128]; N];
        tile[0][0] = 1.0;
    }

    large::<96>::launch(&stream(), once()).unwrap();
    refused(
        large::<97>::cuda_source(),
        Unsupported,
        &["49664 bytes", "limits.rs:34:", "`#[shared]`"],
    );
}

#[test]
fn a_struct_that_refers_to_its_own_type() {
    #[device]
    struct Node<'a> {
        next: Option<&'a Node<'a>>,
    }

    #[kernel]
    fn linked() {
        assert!(Node { next: None }.next.is_none());
    }

    refused(linked::cuda_source(), Unsupported, &["`Node`, which refers to its own type"]);
}

#[test]
fn a_struct_that_does_something_when_dropped() {
    #[device]
    struct Guard<'a>(&'a mut u32);

    impl Drop for Guard<'_> {
        fn drop(&mut self) {
            *self.0 = 0;
        }
    }

    #[kernel]
    fn guarded(lock: &mut u32) {
        let _guard = Guard(lock);
    }

    refused(guarded::cuda_source(), Unsupported, &["`Guard`, which needs to be dropped"]);
}

#[test]
fn the_hosts_own_function_under_a_built_in_name() {
    #[device]
    enum Size {
        Large,
    }

    impl From<Size> for u32 {
        fn from(_: Size) -> Self {
            1000
        }
    }

    trait Root {
        fn sqrt(self) -> Self;
    }

    impl Root for u64 {
        fn sqrt(self) -> Self {
            self.isqrt()
        }
    }

    #[kernel]
    fn converts(out: &mut u32) {
        *out = u32::from(Size::Large);
    }

    #[kernel]
    fn extends(out: &mut u64) {
        *out = out.sqrt();
    }

    refused(converts::cuda_source(), Unsupported, &["no `from` for `u32`"]);
    refused(extends::cuda_source(), Unsupported, &["no `sqrt` for `u64`"]);
}

#[test]
fn a_message_that_cannot_be_sent() {
    #[kernel]
    fn long() {
        println!("{:?}", [0u8; 2000]);
    }

    #[kernel]
    fn indirect(x: &[u8]) {
        println!("{:?}", x.first());
    }

    refused(long::cuda_source(), Unsupported, &["at most 1024 numbers", "in `long`"]);
    refused(indirect::cuda_source(), Unsupported, &["has a reference in it"]);
}

#[test]
fn a_computed_constant_that_would_outlive_its_function() {
    #[device]
    fn seven() -> &'static u32 {
        &(3 + 4)
    }

    #[kernel]
    fn borrowed() {
        assert!(*seven() == 7);
    }

    refused(borrowed::cuda_source(), Unsupported, &["cannot borrow a computed constant"]);
}

#[test]
fn a_constant_that_is_too_large() {
    static HUGE: [u8; 1 << 20] = [0; _];

    #[kernel]
    fn look_up(at: usize) {
        assert!(HUGE[at] == 0);
    }

    refused(look_up::cuda_source(), Unsupported, &["262144 numbers, and `HUGE` has more"]);
}
