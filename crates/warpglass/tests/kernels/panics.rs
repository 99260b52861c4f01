//! A panic comes back with its line, its thread and its values, on hardware too.

#![allow(clippy::needless_range_loop)]

use warpglass::finding::Kind;
use warpglass::kernel::*;
use warpglass::{DeviceKind, Error, ErrorKind, Stream};

use crate::support::{in_child, refused};
use crate::{stream, this_test};

/// A panic costs a process its real GPU, so there `test` gets a process of its own.
pub fn with_own_device(test: impl FnOnce(Stream)) {
    match stream().device().info().kind {
        DeviceKind::Virtual => test(stream()),
        _ => _ = in_child(&this_test(), &[], || test(stream())),
    }
}

#[track_caller]
fn check(error: Error, kind: Kind, line: u32, phrases: &[&str]) {
    let [finding] = error.findings() else { panic!("{error}") };
    let at = &finding.locations[0];
    assert!(
        at.file.ends_with("kernels/panics.rs") && at.line == line,
        "not at line {line}: {error}"
    );
    assert_eq!(finding.kind, kind);
    refused(Err::<(), _>(error), ErrorKind::Fault, phrases);
}

#[device]
fn element(x: &[u32], at: usize) -> (u32, u32) {
    (x[at], line!())
}

#[test]
fn an_index_out_of_bounds_names_all_that_is_needed() {
    #[kernel]
    fn shift(x: &[u32], y: &mut [u32]) {
        let Index3 { x: column, y: row, .. } = global_idx();
        y[32 * row + column] = element(x, 32 * row + column + 1).0;
    }

    with_own_device(|stream| {
        let (x, mut y) = (stream.zeros(256).unwrap(), stream.zeros(256).unwrap());
        shift::launch(&stream, LaunchConfig::new((2, 2), (16, 4)), &x, &mut y).unwrap();
        let phrases = [
            "index out of bounds: the len is 256 but the index is 256",
            "(x[at], line!())",
            "in thread (15, 3, 0)",
            "kernel `shift`, block (1, 1, 0)",
        ];
        // Every later call tells the same story.
        for _ in 0..2 {
            check(
                stream.download(&y).unwrap_err(),
                Kind::OutOfBounds,
                element(&[0], 0).1,
                &phrases,
            );
        }
        refused(stream.zeros::<u8>(1 << 20), ErrorKind::Fault, &phrases[..1]);
    });
}

#[test]
fn of_a_million_threads_one_is_heard_whole() {
    #[kernel]
    fn all(x: &mut [u32]) {
        x[x.len() + global_idx().x] = 1;
    }

    with_own_device(|stream| {
        all::launch(&stream, LaunchConfig::new(4096, 256), &mut stream.zeros(10).unwrap()).unwrap();
        let error = stream.synchronize().unwrap_err().to_string();
        let number = |after: &str| -> usize {
            let rest = error.split_once(after).unwrap().1;
            rest[..rest.find(|c: char| !c.is_ascii_digit()).unwrap()].parse().unwrap()
        };
        assert_eq!(
            number("the index is "),
            10 + 256 * number("block (") + number("thread ("),
            "{error}"
        );
    });
}

#[test]
fn threads_that_wait_for_one_that_panics_do_not_hang() {
    #[kernel]
    fn abandoned(flag: &mut u32, n: u32) {
        if global_idx().x == 70 {
            assert!(n > 5);
            atomic(flag).store(1, Release);
        }
        while atomic(flag).load(Acquire) == 0 {}
    }

    with_own_device(|stream| {
        abandoned::launch(&stream, LaunchConfig::new(2, 64), &mut stream.zeros(1).unwrap(), 3)
            .unwrap();
        refused(
            stream.synchronize(),
            ErrorKind::Fault,
            &["assertion failed: n > 5", "thread (6, 0, 0)"],
        );
    });
}

/// In each, `x` has 8 elements and `n` is 8.
macro_rules! cases {
    ($x:ident, $n:ident; $($name:ident: $body:block $kind:ident $($phrase:literal)*;)*) => {$(
        #[test]
        fn $name() {
            #[kernel]
            #[allow(unused_variables)]
            fn failing($x: &mut [i32], $n: usize) $body

            with_own_device(|stream| {
                failing::launch(&stream, crate::once(), &mut stream.zeros(8).unwrap(), 8).unwrap();
                let error = stream.synchronize().unwrap_err();
                let line = include_str!("panics.rs").lines().position(|it| it.contains(concat!(" ", stringify!($name), ":")));
                check(error, Kind::$kind, line.unwrap() as u32 + 1, &[$($phrase),*]);
            });
        }
    )*};
}

cases! {
    x, n;
    below_zero: { x[n - 9] = 1; } OutOfBounds "18446744073709551615" "wrapped round from -1";
    unused: { let _ = x[n]; } OutOfBounds "the len is 8 but the index is 8";
    local_array: { x[0] = [1, 2, 3][n]; } OutOfBounds "the len is 3 but the index is 8";
    shared_row: { shared![[i32; 4]; 9][0][n] = 1; } OutOfBounds "the len is 4 but the index is 8";
    range_end: { x[2..n + 1].fill(1); } OutOfBounds "range 2..9 out of bounds: the len is 8";
    range_order: { x[n..3].fill(1); } OutOfBounds "range 8..3";
    range_overflow: { x[..=usize::MAX].fill(1); } OutOfBounds "the len is 8";
    vector_outside: { store_vector(x, n - 2, [1; 4]); } OutOfBounds "range 6..10";
    vector_wrapping: { store_vector(x, n - 12, [1; 4]); } OutOfBounds "the len is 8";
    vector_misaligned: { store_vector(x, 2, [1; 4]); } Misaligned "index 2 is aligned to 8 bytes, but needs 16";
    in_a_batch: { let all: &[i32] = x; for i in 5..n + 9 { assert!(all[i] == 0 && i != 9); } } OutOfBounds "index is 8";
    before_a_batch: { let all: &[i32] = x; for i in 6..n + 9 { let _ = all[i] / (i as i32 - 7); } } Assertion "by zero";
    lengths: { x.copy_from_slice(&[1, 2]); } Assertion "(2) does not match destination slice length (8)";
    by_zero: { x[0] = 1 / x[1]; } Assertion "attempt to divide by zero";
    overflowing: { x[0] = (i32::MIN + x[0]) % (x[1] - 1); } Assertion "the remainder with overflow";
    no_step: { for i in (0..n).step_by(n - 8) { x[i] = 1; } } Assertion "step != 0";
    none: { x[0] = *x.get(n).unwrap(); } Assertion "`Option::unwrap()` on a `None` value";
    expected: { x[0] = *x.get(n).expect("100% \"sure\" {}"); } Assertion "100% \"sure\" {}";
    clamped: { x[0] = x[1].clamp(n as i32, 0); } Assertion "min > max";
    formatted: { assert!(n < 4, "{n} is over {:.2}", 4.0f32); } Assertion "8 is over 4.00";
    unequal: { assert_eq!((n, -0.5), (7, 0.1), "at {}", x[0]); } Assertion "`(n, -0.5) == (7, 0.1)` failed: at 0" "left: (8, -0.5)" "right: (7, 0.1)";
    equal: { assert_ne!(n, 8); } Assertion "assertion `n != 8` failed";
    never: { if n > 0 { unreachable!() } } Assertion "entered unreachable code";
}
