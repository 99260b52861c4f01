//! Choosing a device, and what happens when a driver or a compiler is missing.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use warpglass::ErrorKind::{NoCompiler, NoDevice};
use warpglass::{Args, Buffer, Device, DeviceKind, Error, Event, Global, Graph, Kernel, Module};
use warpglass::{PinnedBuffer, Slice, Stream};

use crate::support::{in_child, kernel, once, open, refused};

#[test]
fn a_device_says_what_it_is() {
    let (device, _) = open();
    let kind = match device.info().kind {
        DeviceKind::Cuda => "(cuda:",
        DeviceKind::Hip => "(hip:",
        _ => "(virtual",
    };
    assert!(device.to_string().starts_with(&format!("{} {kind}", device.info().name)), "{device}");
    assert!([32, 64].contains(&device.info().warp_size) && device.info().max_block[0] == 1024);
}

#[test]
fn the_environment_chooses_the_device() {
    in_child(
        "devices::the_environment_chooses_the_device",
        &[("WARPGLASS_DEVICE", "virtual".as_ref())],
        || {
            let (one, two) = (Device::new().unwrap(), Device::new().unwrap());
            assert_eq!(one.to_string(), "Warpglass virtual H100 (virtual)");
            assert!(one != two && one == one.clone());
        },
    );
}

#[test]
fn a_bad_name_is_refused() {
    in_child("devices::a_bad_name_is_refused", &[("WARPGLASS_DEVICE", "gpu".as_ref())], || {
        refused(Device::new(), NoDevice, &["WARPGLASS_DEVICE is \"gpu\"", "`cuda:N`"]);
        refused(Device::named("cuda:-1"), NoDevice, &["is not a device's name"]);
        refused(Device::named("hip:4096"), NoDevice, &["ROCm"]);
        refused(Device::named("cuda:4096"), NoDevice, &["NVIDIA driver"]);
    });
}

#[test]
fn with_no_working_driver_the_default_is_virtual_and_says_why() {
    // This stands first on the loader's path, whether or not the machine has a driver.
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("libcuda.so.1"), "not a library").unwrap();
    let variables = [
        ("LD_LIBRARY_PATH", dir.path().as_os_str()),
        ("LD_PRELOAD", "".as_ref()),
        ("WARPGLASS_DEVICE", "".as_ref()),
        ("WARPGLASS_HIP", "off".as_ref()),
    ];
    in_child(
        "devices::with_no_working_driver_the_default_is_virtual_and_says_why",
        &variables,
        || {
            let shown = Device::new().unwrap().to_string();
            assert!(shown.starts_with("Warpglass virtual H100 (virtual, as /"), "{shown}");
            assert!(shown.contains("libcuda.so.1 does not load"), "{shown}");
            refused(Device::cuda(0), NoDevice, &["libcuda.so.1", "WARPGLASS_DEVICE=virtual"]);
        },
    );
}

#[test]
fn a_missing_compiler_names_the_setup_command_and_ptx_still_loads() {
    let test = "devices::a_missing_compiler_names_the_setup_command_and_ptx_still_loads";
    in_child(test, &[("WARPGLASS_NVRTC", "/absent/libnvrtc.so".as_ref())], || {
        let (device, _) = open();
        refused(device.compile(""), NoCompiler, &["/absent/libnvrtc.so", "`warpglass setup`"]);
        let module =
            device.load_ptx(".version 7.0 .target sm_75 .address_size 64 .entry k() { ret; }");
        assert_eq!(module.unwrap().kernel("k").unwrap().signature(), "k()");
    });
}

#[test]
fn local_values_belong_to_one_device_or_stream_and_end_with_it() {
    let device = Device::new_virtual().unwrap();
    let local = |stream: &Stream| std::ptr::from_ref(stream.local::<AtomicU32>());
    assert_eq!(local(&device.stream()), local(&device.stream()));
    assert_ne!(local(&device.stream()), local(&device.new_stream().unwrap()));
    assert_eq!(*device.local::<u8>(), 0);
    let value = Arc::downgrade(device.local::<Arc<AtomicU32>>());
    assert!(value.upgrade().is_some());
    drop(device);
    assert!(value.upgrade().is_none());
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn launches_work_after_another_library_changes_the_current_context() {
    type SetCurrent = unsafe extern "C" fn(usize) -> i32;
    type Create = unsafe extern "C" fn(*mut usize, u32, i32) -> i32;
    let device = Device::cuda(0).unwrap();
    let (stream, count) = (device.stream(), kernel(&device, "__global__ void k(int* n) { ++*n; }"));
    let (mut n, mut other) = (stream.zeros::<i32>(1).unwrap(), 0);
    let driver = unsafe { libloading::Library::new("libcuda.so.1") }.unwrap();
    assert_eq!(unsafe { driver.get::<Create>(b"cuCtxCreate_v2").unwrap()(&mut other, 0, 0) }, 0);
    for context in [other, 0] {
        assert_eq!(unsafe { driver.get::<SetCurrent>(b"cuCtxSetCurrent").unwrap()(context) }, 0);
        once(&stream, &count, (&mut n,)).unwrap();
    }
    assert_eq!(stream.download(&n).unwrap(), [2]);
}

const _: () = {
    const fn shareable<T: Send + Sync>() {}
    shareable::<(Device, Stream, Event, Graph, Module, Kernel, Global<f32>, Error)>();
    shareable::<(Buffer<f32>, PinnedBuffer<f32>, Slice<'_, f32>, Args<'_>)>();
};
