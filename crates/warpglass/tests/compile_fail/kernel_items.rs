use warpglass::kernel::*;

#[kernel]
fn returns() -> f32 {
    1.0
}

#[kernel]
async fn waits() {}

#[kernel]
extern "C" fn foreign() {}

#[kernel]
fn opaque(x: impl Scalar) {}

#[kernel(threads = 32)]
fn option() {}

#[kernel]
fn shared_array(#[shared] tile: &mut [f32; 4]) {}

#[kernel]
fn constant_slice(#[constant] taps: &[f32]) {}

#[kernel]
struct NotAFunction;

#[device]
const LIMIT: u32 = 4;

#[device]
enum Shape {
    Circle(f32),
}

#[device]
union Bits {
    word: u32,
}

#[device]
struct Row([f32; 4]);

impl Row {
    #[device]
    fn first(&self) -> f32 {
        self.0[0]
    }
}

#[device]
impl std::ops::Index<usize> for Row {
    type Output = f32;

    fn index(&self, at: usize) -> &f32 {
        &self.0[at]
    }
}

#[device]
trait Defaulted {
    fn one() -> u32 {
        1
    }
}

#[device]
trait Generic {
    fn same<T>(value: T) -> T;
}

#[derive(Clone, Copy, warpglass::DeviceType)]
#[repr(C)]
#[device]
struct Misplaced {
    x: f32,
}

#[device(inline)]
fn with_option() {}

#[kernel(min_blocks = 2)]
fn unbounded() {}

impl Row {
    #[kernel]
    fn as_method(&self) {}
}

#[device]
impl PartialEq for Row {
    fn eq(&self, _: &Self) -> bool {
        true
    }

    fn ne(&self, _: &Self) -> bool {
        true
    }
}

#[device]
impl PartialOrd for Row {
    fn partial_cmp(&self, _: &Self) -> Option<std::cmp::Ordering> {
        None
    }
}

#[device]
impl Iterator for Row {
    type Item = f32;

    fn next(&mut self) -> Option<f32> {
        None
    }
}

#[device]
impl Drop for Row {
    fn drop(&mut self) {}
}

trait Half {
    fn half(self) -> Self;
}

#[device]
impl Half for f32 {
    fn half(self) -> Self {
        self / 2.0
    }
}

fn main() {}
