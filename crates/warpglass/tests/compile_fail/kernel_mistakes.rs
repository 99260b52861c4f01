//! Ordinary mistakes get rustc's own errors, once each. A misspelt method also gets ours.

use warpglass::kernel::*;

#[device]
fn square(x: f32) -> f32 {
    x * x
}

#[kernel]
fn types(x: &mut [f32], n: u32, wide: f64) {
    x[0] = x[1] * 2;
    x[n] = 1.0;
    let _y: f32 = 1;
    x[2] = square(wide);
    x[3] = square(1.0, 2.0);
    if global_idx().x < n {}
}

#[kernel]
fn names(x: &mut [f32]) {
    x[0] = x[0].sqrtt();
    x[1] = missing;
    x[2] = thread_idx().w as f32;
}

const TABLE: [f32; 2] = [1.0, 2.0];

#[kernel]
fn borrows(x: &[f32]) {
    x[0] = 1.0;
}

#[kernel]
fn unchecked(x: &mut [f32]) {
    x[0] = *x.get_unchecked(1);
}

#[kernel]
fn constants() {
    TABLE[0] = 3.0;
}

fn main() {}
