//! The device, its settings, and the versions.

use super::properties::device_properties;
use super::{as_in_driver, bare_runtime_calls, runtime_calls, use_primary};
use crate::api::VERSION;
use crate::api::context::*;
use crate::api::device::*;
use crate::api::lookup::{Found, cuDriverGetVersion, cuGetProcAddress_v2};
use crate::boundary::{Result, exported, has_per_thread_default, known_flags, require};
use crate::code::{PEER_ACCESS_NOT_ENABLED, PEER_ACCESS_UNSUPPORTED};
use crate::driver::{Driver, check_device};
use crate::pointer::{In, Out, Text};

/// What `libcudart.so.12` says that it is.
const VERSION_12: i32 = 12_090;

/// `room` is the size of the caller's struct.
fn give_properties(out: Out<u8>, device: i32, major: u32, room: usize) -> Result {
    out.required()?;
    // No finding: some programs count the devices by asking until this fails.
    check_device(device).map_err(|failure| failure.quiet())?;
    out.set_all(room, device_properties(major).into_iter().chain(std::iter::repeat(0)))
}

as_in_driver!(bare_runtime_calls:
    cudaGetDeviceCount => cuDeviceGetCount(count: Out<i32>);
    cudaDeviceGetAttribute => cuDeviceGetAttribute(value: Out<i32>, number: i32, device: i32);
    cudaDeviceGetPCIBusId => cuDeviceGetPCIBusId(text: Out<u8>, room: i32, device: i32);
    cudaDeviceGetByPCIBusId => cuDeviceGetByPCIBusId(device: Out<i32>, id: Text);
    cudaDeviceCanAccessPeer => cuDeviceCanAccessPeer(can: Out<i32>, device: i32, peer: i32);
    cudaDeviceGetP2PAttribute =>
        cuDeviceGetP2PAttribute(value: Out<i32>, number: i32, source: i32, target: i32);
);

as_in_driver!(runtime_calls:
    cudaDeviceSynchronize => cuCtxSynchronize();
    cudaDeviceGetLimit => cuCtxGetLimit(value: Out<u64>, limit: u32);
    cudaDeviceSetLimit => cuCtxSetLimit(limit: u32, value: u64);
    cudaDeviceGetCacheConfig => cuCtxGetCacheConfig(config: Out<u32>);
    cudaDeviceSetCacheConfig => cuCtxSetCacheConfig(config: u32);
    cudaDeviceGetSharedMemConfig => cuCtxGetSharedMemConfig(config: Out<u32>);
    cudaDeviceSetSharedMemConfig => cuCtxSetSharedMemConfig(config: u32);
    cudaDeviceGetStreamPriorityRange =>
        cuCtxGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>);
    cudaCtxResetPersistingL2Cache | cudaProfilerStart | cudaProfilerStop =>
        cuCtxResetPersistingL2Cache();
);

exported!("warpglass_" super::enter_without_driver;
    fn cudaDriverGetVersion(version: Out<i32>) {
        cuDriverGetVersion(version)
    }

    fn cudaRuntimeGetVersion(version: Out<i32>) {
        version.set(VERSION)
    }

    fn cudaRuntimeGetVersion_12(version: Out<i32>) {
        version.set(VERSION_12)
    }
);

bare_runtime_calls!(
    fn cudaGetDeviceProperties(out: Out<u8>, device: i32) {
        give_properties(out, device, 13, 1008)
    }

    fn cudaGetDeviceProperties_12(out: Out<u8>, device: i32) {
        give_properties(out, device, 12, 1032)
    }

    // Version 12 keeps this name for the shorter struct of version 11.
    fn cudaGetDeviceProperties_11(out: Out<u8>, device: i32) {
        give_properties(out, device, 12, 728)
    }

    fn cudaGetDevice(device: Out<i32>) {
        device.set(0)
    }

    fn cudaChooseDevice(device: Out<i32>, wanted: In<u8>) {
        wanted.get().and(device.set(0))
    }

    fn cudaSetDevice(device: i32) {
        check_device(device).and_then(|()| use_primary())
    }

    fn cudaSetValidDevices(devices: In<i32>, count: i32) {
        require((0..=1).contains(&count), "the list is longer than the one device that there is")?;
        (0..count as usize).try_for_each(|index| check_device(devices.nth(index)?))
    }

    fn cudaInitDevice(device: i32, device_flags: u32, flags: u32) {
        const FLAGS_ARE_VALID: u32 = 1;
        check_device(device).and(known_flags(flags, FLAGS_ARE_VALID.into()))?;
        if flags == FLAGS_ARE_VALID {
            cudaSetDeviceFlags(device_flags)?;
        }
        let current = Out::receive(cuCtxGetCurrent)?;
        use_primary().and_then(|()| cuCtxSetCurrent(current))
    }

    fn cudaSetDeviceFlags(flags: u32) {
        cuDevicePrimaryCtxSetFlags_v2(0, flags & !MAP_HOST)
    }

    fn cudaGetDeviceFlags(out: Out<u32>) {
        let has_context = Driver::lock()?.top().is_some();
        let flags = Out::receive(|flags| match has_context {
            true => cuCtxGetFlags(flags),
            false => Out::receive(|active| cuDevicePrimaryCtxGetState(0, flags, active)).map(drop),
        })?;
        out.set(flags | MAP_HOST)
    }

    fn cudaDeviceReset() {
        cuDevicePrimaryCtxReset_v2(0)
    }

    #[also(cudaGetDriverEntryPointByVersion_ptsz)]
    fn cudaGetDriverEntryPointByVersion(
        name: Text,
        address: Out<usize>,
        version: i32,
        flags: u64,
        found: Out<Found>,
    ) {
        const PER_THREAD_DEFAULT_STREAM: u64 = 2;
        let is_per_thread = flags == 0 && has_per_thread_default();
        let flags = if is_per_thread { PER_THREAD_DEFAULT_STREAM } else { flags };
        cuGetProcAddress_v2(name, address, version, flags, found)
    }

    #[also(cudaGetDriverEntryPoint_ptsz)]
    fn cudaGetDriverEntryPoint(name: Text, address: Out<usize>, flags: u64, found: Out<Found>) {
        cudaGetDriverEntryPointByVersion(name, address, VERSION, flags, found)
    }

    #[also(cudaGetDriverEntryPoint_12_ptsz)]
    fn cudaGetDriverEntryPoint_12(name: Text, address: Out<usize>, flags: u64, found: Out<Found>) {
        cudaGetDriverEntryPointByVersion(name, address, VERSION_12, flags, found)
    }
);

runtime_calls!(
    fn cudaDeviceEnablePeerAccess(peer: i32, _flags: u32) {
        // A device is not its own peer.
        check_device(peer).and(Err(PEER_ACCESS_UNSUPPORTED.into()))
    }

    fn cudaDeviceDisablePeerAccess(peer: i32) {
        check_device(peer).and(Err(PEER_ACCESS_NOT_ENABLED.into()))
    }
);
