//! What the compiler of kernels supplies, only the library may ask for.

use warpglass::__private::{BuiltIn, Ends, Named, Primitive};
use warpglass::kernel::*;

// It would be the prelude's function of that name, which checks nothing.
#[device(__intrinsic)]
fn bit_cast(address: usize) -> &'static mut u32 {
    panic!("{address}")
}

fn main() {}
