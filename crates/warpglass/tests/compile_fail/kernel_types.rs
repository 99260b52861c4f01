use warpglass::kernel::*;

#[derive(Clone, Copy)]
struct Unmarked {
    x: f32,
}

#[kernel]
fn locals(x: &mut [f32]) {
    let unmarked = Unmarked { x: 1.0 };
    x[0] = unmarked.x;
    let _pointer = &x[0] as *const f32;
}

#[kernel]
fn heap() {
    let _list = Vec::<f32>::new();
}

#[kernel]
fn parameters(_pair: (u32, u32), _flags: &[bool]) {}

#[device]
fn erased(_: &dyn Send, _: fn(), _: Result<u32, u32>) {}

#[kernel]
fn function_as_value() {
    sync_threads;
}

#[kernel]
fn bytes(x: &mut [u8]) {
    atomic(&mut x[0]);
    let _flags = shared![bool; 4];
}

fn main() {}
