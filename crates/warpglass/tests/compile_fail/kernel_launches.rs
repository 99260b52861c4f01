use warpglass::algo::Function;
use warpglass::kernel::*;
use warpglass::{Buffer, Stream};

#[kernel]
fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    y[0] += a * x[0];
}

#[kernel]
unsafe fn unchecked(y: &mut [f32]) {
    unsafe { *y.get_unchecked_mut(0) = 1.0 };
}

#[device]
fn bump(x: &mut u32) -> u32 {
    *x + 1
}

fn wrong(stream: &Stream, config: LaunchConfig, x: Buffer<f32>, mut y: Buffer<f32>, wide: Buffer<f64>) {
    let _ = saxpy::launch(stream, config, 2.0f64, &x, &mut y);
    let _ = saxpy::launch(stream, config, 2.0, &wide, &mut y);
    let _ = saxpy::launch(stream, config, 2.0, &x, &y);
    let _ = saxpy::launch(stream, config, 2.0, &[1.0f32], &mut y);
    let _ = saxpy::launch(stream, config, 2.0, &x);
    let _ = Function::<fn(u32) -> u32>::of::<bump>();
}

fn aliased(stream: &Stream, config: LaunchConfig, mut y: Buffer<f32>) {
    let _ = saxpy::launch(stream, config, 2.0, &y, &mut y);
}

fn needs_unsafe(stream: &Stream, config: LaunchConfig, mut y: Buffer<f32>) {
    let _ = unchecked::launch(stream, config, &mut y);
}

fn main() {}
