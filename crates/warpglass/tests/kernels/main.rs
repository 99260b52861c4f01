//! Kernels written in Rust, on the default device. If that is virtual, warnings are denied.

mod algorithms;
mod findings;
mod language;
mod launches;
mod limits;
mod methods;
mod panics;
mod printing;
mod resolution;
#[allow(dead_code, clippy::undocumented_unsafe_blocks)]
#[path = "../suite/support.rs"]
mod support;
mod threads;
mod types;

use warpglass::Stream;
use warpglass::kernel::*;

fn stream() -> Stream {
    support::strict(1).new_stream().unwrap()
}

/// The full name of the test that is running.
fn this_test() -> String {
    std::thread::current().name().unwrap().into()
}

/// Defines a test that a `#[device] fn(n: u32) -> T` gives the same as on the CPU, for `n` in `0..64`.
macro_rules! same_as_on_the_cpu {
    ($(fn $name:ident($n:ident: u32) -> $result:ty $body:block)*) => {$(
        #[test]
        fn $name() {
            #[device]
            fn function($n: u32) -> $result $body

            #[kernel]
            fn each(results: &mut [$result]) {
                results[global_idx().x] = function(global_idx().x as u32);
            }

            let stream = crate::stream();
            let mut results = stream.alloc(64).unwrap();
            each::launch(&stream, LaunchConfig::new(2, 32), &mut results).unwrap();
            let expected: Vec<_> = (0..64).map(function).collect();
            assert_eq!(stream.download(&results).unwrap(), expected, "{}", each::cuda_source().unwrap());
        }
    )*};
}

use same_as_on_the_cpu;

/// One thread.
fn once() -> LaunchConfig {
    LaunchConfig::new(1, 1)
}
