//! A launch does not touch the host's heap.

use warpglass::algo::{Sum, reduce};
use warpglass::{Args, Device, DeviceType, LaunchConfig, Stream};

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

fn launches_allocate(stream: &Stream, other: &Stream, blocks: u32) -> u64 {
    #[derive(Clone, Copy, DeviceType)]
    #[repr(C)]
    struct Scale {
        flag: u8,
        factor: f64,
    }
    let source = "struct Scale { bool flag; double factor; };
        __global__ void k(const float* x, float* y, Scale scale) {}";
    let (k, config) = (kernel(stream.device(), source), LaunchConfig::new(blocks, 32));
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
fn checking_a_launch_allocates_nothing() {
    assert_eq!(allocations(|| drop(std::hint::black_box(Box::new(1)))), 1);
    // The virtual GPU allocates when it runs a kernel or orders two streams. An empty grid on one
    // stream takes every step but those.
    let (_, stream) = open();
    assert_eq!(launches_allocate(&stream, &stream, 0), 0);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn launches_and_reductions_on_hardware_allocate_nothing() {
    let device = Device::cuda(0).unwrap();
    let stream = device.new_stream().unwrap();
    assert_eq!(launches_allocate(&stream, &device.new_stream().unwrap(), 1), 0);
    let zeros = stream.zeros::<f32>(1 << 20).unwrap();
    assert_eq!(allocations(|| assert_eq!(reduce(&stream, &zeros, Sum).unwrap(), 0.)), 0);
}
