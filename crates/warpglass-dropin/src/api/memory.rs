//! Device and managed memory.

use warpglass_vm::{MemoryKind, profile};

use super::{Context, Pool, Stream};
use crate::boundary::{Result, entry_points, known_flags, require};
use crate::caller;
use crate::code::NOT_FOUND;
use crate::driver::{Driver, check_device};
use crate::handle::Handle;
use crate::pointer::Out;

/// What the driver knows about an allocation and the virtual GPU does not.
pub struct Record {
    /// Null for memory from a pool, which outlives every context.
    pub context: Handle<Context>,
    pub pool: Handle<Pool>,
    /// Those of `cuMemHostAlloc`.
    pub host_flags: u32,
    pub synchronous: bool,
}

impl Record {
    pub fn new(context: Handle<Context>) -> Self {
        Self { context, pool: Handle::NULL, host_flags: 0, synchronous: false }
    }
}

/// `CUmemLocation`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub struct Location {
    pub kind: u32,
    pub id: i32,
}

impl Location {
    pub const DEVICE: u32 = 1;
    const HOST: u32 = 2;

    /// Older entry points take a device, with -1 for the host.
    fn of_device(id: i32) -> Self {
        Self { kind: if id == -1 { Self::HOST } else { Self::DEVICE }, id }
    }

    /// The same place, under its one name. The host is taken to have a single NUMA node.
    pub fn settled(self) -> Result<Self> {
        const NUMA_NODE: u32 = 3;
        self.is_device()?;
        Ok(if self.kind == Self::HOST {
            Self::of_device(-1)
        } else {
            Self { kind: self.kind.min(NUMA_NODE), id: 0 }
        })
    }

    /// As [`Self::is_device`], for the calls that take another device as just a bad value.
    pub fn is_this_device(self) -> Result<bool> {
        require(self.kind != Self::DEVICE || self.id == 0, "the virtual GPU is device 0")?;
        self.is_device()
    }

    /// Whether it is the device, and not the host.
    pub fn is_device(self) -> Result<bool> {
        require((1..=4).contains(&self.kind), "the location is neither a device nor the host")?;
        if self.kind == Self::DEVICE { check_device(self.id).map(|()| true) } else { Ok(false) }
    }
}

impl Driver {
    /// For a call that allocates in the current context.
    pub fn allocating() -> Result<(Self, Handle<Context>)> {
        let (mut driver, context) = Self::in_context()?;
        driver.forbid_during_capture().map(|()| (driver, context))
    }

    /// For a call that frees. It needs no context, but fails in one that has been destroyed.
    pub fn freeing() -> Result<Self> {
        let mut driver = Self::working()?;
        if driver.top().is_some() {
            driver.current()?;
        }
        driver.forbid_during_capture().map(|()| driver)
    }

    pub fn free_memory_of(&mut self, context: Handle<Context>) {
        let owned = self.records.iter().filter(|(_, record)| record.context == context);
        let owned: Vec<_> = owned.map(|(&address, _)| address).collect();
        // Python's libraries leave what is alive at its end, and then give up the context.
        if !caller::python::has_ended() {
            self.gpu.report_leaks(&owned);
        }
        for address in owned {
            self.records.remove(&address);
            // These fail only after a kernel's fault, when the memory can no longer be used.
            let _ = match self.gpu.allocation(address).map(|allocation| allocation.kind) {
                Some(MemoryKind::Pinned) => self.gpu.free_pinned(address),
                Some(MemoryKind::Registered) => self.gpu.unregister(address),
                Some(_) => self.gpu.free(address),
                None => Ok(()),
            };
        }
    }
}

entry_points!(
    fn cuMemGetInfo_v2(free: Out<u64>, total: Out<u64>) {
        free.offer(Driver::in_context()?.0.gpu.available_memory());
        total.offer(profile::MEMORY);
        Ok(())
    }

    fn cuMemAlloc_v2(out: Out<u64>, bytes: u64) {
        let (mut driver, context) = Driver::allocating()?;
        out.set(0)?;
        let address = driver.gpu.allocate(bytes)?;
        driver.records.insert(address, Record::new(context));
        out.set(address)
    }

    fn cuMemAllocPitch_v2(out: Out<u64>, pitch: Out<u64>, width: u64, height: u64, element: u32) {
        Driver::in_context()?;
        require(matches!(element, 4 | 8 | 16), "the size of an element must be 4, 8 or 16")?;
        require(width <= i32::MAX as u64, "a row must be shorter than 2 GiB")?;
        let row = width.next_multiple_of(512);
        pitch.set(row)?;
        cuMemAlloc_v2(out, row.saturating_mul(height))
    }

    fn cuMemAllocManaged(out: Out<u64>, bytes: u64, flags: u32) {
        let (mut driver, context) = Driver::allocating()?;
        out.set(0)?;
        require(matches!(flags, 1 | 2), "the flag must be CU_MEM_ATTACH_GLOBAL or _HOST")?;
        let address = driver.gpu.allocate_managed(bytes)?;
        driver.records.insert(address, Record::new(context));
        out.set(address)
    }

    fn cuMemFree_v2(address: u64) {
        let mut driver = Driver::freeing()?;
        if address == 0 {
            return Ok(());
        }
        driver.synchronize()?;
        driver.forget(address);
        Ok(driver.gpu.free(address)?)
    }

    fn cuMemGetAddressRange_v2(base: Out<u64>, bytes: Out<u64>, address: u64) {
        let allocation = Driver::in_context()?.0.gpu.allocation(address).ok_or(NOT_FOUND)?;
        base.offer(allocation.address);
        bytes.offer(allocation.bytes);
        Ok(())
    }

    #[also(cuMemPrefetchAsync_v2_ptsz)]
    fn cuMemPrefetchAsync_v2(
        address: u64,
        bytes: u64,
        to: Location,
        flags: u32,
        stream: Handle<Stream>,
    ) {
        let (mut driver, stream) = Driver::on(stream)?;
        known_flags(flags, 0)?;
        driver.refuse_capture(stream, "a prefetch cannot be captured")?;
        driver.prefetch(address, bytes, to)
    }

    #[also(cuMemPrefetchAsync_ptsz)]
    fn cuMemPrefetchAsync(address: u64, bytes: u64, device: i32, stream: Handle<Stream>) {
        cuMemPrefetchAsync_v2(address, bytes, Location::of_device(device), 0, stream)
    }

    fn cuMemAdvise_v2(address: u64, bytes: u64, advice: u32, location: Location) {
        Driver::working()?.advise(address, bytes, advice, location)
    }

    fn cuMemAdvise(address: u64, bytes: u64, advice: u32, device: i32) {
        cuMemAdvise_v2(address, bytes, advice, Location::of_device(device))
    }

    #[also(cuStreamAttachMemAsync_ptsz)]
    fn cuStreamAttachMemAsync(stream: Handle<Stream>, address: u64, bytes: u64, flags: u32) {
        let allocation = Driver::on(stream)?.0.managed(address, bytes)?;
        require(matches!(flags, 1 | 2 | 4), "give exactly one CU_MEM_ATTACH flag")?;
        require(bytes == 0 || bytes == allocation.bytes, "the length must be 0 or the whole size")
    }
);
