use warpglass::DeviceType;

#[derive(Clone, Copy, DeviceType)]
struct Reorderable {
    x: f32,
}

#[derive(Clone, Copy, DeviceType)]
#[repr(u8)]
enum Mode {
    Fast,
}

#[derive(Clone, Copy, DeviceType)]
#[repr(C)]
struct Unnamed(f32, f32);

#[derive(Clone, Copy, DeviceType)]
#[repr(C)]
struct Injected {
    #[warpglass(name = "x); int y = (0")]
    x: f32,
}

#[derive(Clone, Copy, DeviceType)]
#[repr(C)]
struct HostReference {
    x: &'static f32,
}

fn main() {}
