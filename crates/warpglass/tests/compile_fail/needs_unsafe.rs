use warpglass::{Buffer, DevicePtr, Kernel, LaunchConfig, Stream};

fn launch(stream: &Stream, kernel: &Kernel, config: LaunchConfig) {
    let _ = stream.launch(kernel, config, ());
}

fn untracked_pointers(x: Buffer<f32>) -> [DevicePtr<f32>; 2] {
    [x.as_slice().device_ptr(), DevicePtr::from_address(1)]
}

fn main() {}
