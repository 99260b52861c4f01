use warpglass::DeviceType;
use warpglass::kernel::*;

fn on_host(x: f32) -> f32 {
    x
}

#[derive(Clone, Copy, PartialEq, DeviceType)]
#[repr(C)]
struct Point {
    x: f32,
}

impl Point {
    fn new() -> Self {
        Self { x: 0.0 }
    }

    fn length(&self) -> f32 {
        self.x
    }
}

impl std::ops::Index<usize> for Point {
    type Output = f32;

    fn index(&self, _: usize) -> &f32 {
        &self.x
    }
}

#[kernel]
fn functions(x: &mut [f32]) {
    x[0] = on_host(1.0);
    std::thread::yield_now();
}

#[kernel]
fn methods(x: &mut [f32], p: Point) {
    x[0] = p.length();
    x[1] = Point::new().x;
    x[2] = x[0].next_up();
}

#[kernel]
fn operators(x: &mut [f32], p: Point, maybe: u32) {
    if p == p {
        x[0] = p[0];
    }
    for _ in maybe.checked_add(1) {}
    println!("{x:?}");
}

fn main() {}
