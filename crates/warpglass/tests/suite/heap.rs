//! A launch does not touch the host's heap.

use warpglass::algo::{Sum, reduce};
use warpglass::{Args, Device, DeviceType, LaunchConfig};

use crate::counting_heap;
use crate::support::{kernel, open};

/// What `work` allocates on this thread, once it has warmed up.
fn allocations(mut work: impl FnMut()) -> u64 {
    work();
    work();
    let before = counting_heap::allocations();
    work();
    counting_heap::allocations() - before
}

fn launches_allocate(device: &Device, blocks: u32) -> u64 {
    #[derive(Clone, Copy, DeviceType)]
    #[repr(C)]
    struct Scale {
        flag: u8,
        factor: f64,
    }
    let source = "struct Scale { bool flag; double factor; };
        __global__ void k(const float* x, float* y, Scale scale) {}";
    let (k, config) = (kernel(device, source), LaunchConfig::new(blocks, 32));
    let (stream, other) = (device.new_stream().unwrap(), device.new_stream().unwrap());
    let [x, mut y, mut z] = [(); 3].map(|()| stream.zeros::<f32>(1).unwrap());
    let (scale, mut args) = (Scale { flag: 1, factor: 2. }, Args::new());
    args.push(&x).push(&mut z).push(scale);
    allocations(|| unsafe {
        stream.launch(&k, config, (&x, &mut y, scale)).unwrap();
        other.launch(&k, config, (&x, &mut y, scale)).unwrap();
        stream.launch(&k, config, &args).unwrap();
    })
}

#[test]
fn checking_and_ordering_a_launch_allocate_nothing() {
    assert_eq!(allocations(|| drop(std::hint::black_box(Box::new(1)))), 1);
    // An empty grid takes every step but the last, in which the virtual GPU would allocate.
    assert_eq!(launches_allocate(&open().0, 0), 0);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn launches_and_reductions_on_hardware_allocate_nothing() {
    let device = Device::cuda(0).unwrap();
    assert_eq!(launches_allocate(&device, 1), 0);
    let stream = device.new_stream().unwrap();
    let zeros = stream.zeros::<f32>(1 << 20).unwrap();
    assert_eq!(allocations(|| assert_eq!(reduce(&stream, &zeros, Sum).unwrap(), 0.)), 0);
}
