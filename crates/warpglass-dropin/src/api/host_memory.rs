//! Pinned and registered host memory. Kernels reach it at its host address.

use std::ptr::NonNull;

use warpglass_vm::{Allocation, MemoryKind, is_mapped};

use super::Record;
use crate::boundary::{Result, entry_points, known_flags, require};
use crate::code::INVALID_VALUE;
use crate::driver::Driver;
use crate::pointer::Out;

const DEVICE_MAP: u32 = 2;
const WRITE_COMBINED: u32 = 4;

impl Driver {
    /// No finding: programs ask about a pointer to learn whether it is pinned.
    fn page_locked(&self, address: u64) -> Result<Allocation> {
        Ok(self.gpu.allocation(address).filter(Allocation::on_host).ok_or(INVALID_VALUE)?)
    }
}

entry_points!(
    fn cuMemHostAlloc(out: Out<u64>, bytes: u64, flags: u32) {
        let (mut driver, context) = Driver::allocating()?;
        out.set(0).and(known_flags(flags, 7))?;
        if bytes == 0 {
            return Ok(());
        }
        let address = driver.gpu.allocate_pinned(bytes)?;
        let host_flags = flags & WRITE_COMBINED;
        driver.records.insert(address, Record { host_flags, ..Record::new(context) });
        out.set(address)
    }

    fn cuMemAllocHost_v2(out: Out<u64>, bytes: u64) {
        cuMemHostAlloc(out, bytes, 0)
    }

    fn cuMemFreeHost(address: u64) {
        let mut driver = Driver::freeing()?;
        if address == 0 {
            return Ok(());
        }
        driver.synchronize()?;
        driver.gpu.free_pinned(address)?;
        driver.records.remove(&address);
        Ok(())
    }

    #[also(cuMemHostRegister)]
    fn cuMemHostRegister_v2(start: Option<NonNull<u8>>, bytes: u64, flags: u32) {
        let (mut driver, context) = Driver::allocating()?;
        let Some(start) = start else { return require(false, "the pointer is null") };
        let address = start.as_ptr() as u64;
        known_flags(flags, 0xf)?;
        require(bytes > 0, "the range is empty")?;
        if driver.gpu.allocation(address).is_some_and(|it| it.kind != MemoryKind::Registered) {
            // No finding: libraries pin whatever they are given, and expect this if it is already.
            return Err(INVALID_VALUE.into());
        }
        require(is_mapped(address, bytes), "not all of this range is host memory")?;
        // SAFETY: the driver API requires the memory to stay valid until it is unregistered.
        unsafe { driver.gpu.register(start, bytes) }?;
        driver.records.insert(address, Record::new(context));
        Ok(())
    }

    fn cuMemHostUnregister(address: u64) {
        let mut driver = Driver::freeing()?;
        require(address != 0, "the pointer is null")?;
        driver.synchronize()?;
        driver.gpu.unregister(address)?;
        driver.records.remove(&address);
        Ok(())
    }

    fn cuMemHostGetDevicePointer_v2(out: Out<u64>, address: u64, flags: u32) {
        let (driver, _) = Driver::in_context()?;
        known_flags(flags, 0).and(driver.page_locked(address))?;
        out.set(address)
    }

    fn cuMemHostGetFlags(flags: Out<u32>, address: u64) {
        let (driver, _) = Driver::in_context()?;
        let record = driver.records.get(&driver.page_locked(address)?.address);
        flags.set(DEVICE_MAP | record.map_or(0, |record| record.host_flags))
    }
);
