//! What the macros' output may do, safe code may not.

use std::convert::Infallible;

use warpglass::__private::{Trusted, compile_generated, marker};

fn out_of_nothing() -> Infallible {
    marker()
}

fn with_a_mailbox(device: &warpglass::Device) {
    let _ = compile_generated(device, "__device__ char __warpglass_mailbox;".into(), None, Trusted::Nothing);
}

fn main() {}
