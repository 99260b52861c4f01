//! Stream-ordered allocation.
//!
//! A pool keeps the driver's accounts but never reuses memory, so that each allocation has exact
//! bounds and a use after its free is caught.

use warpglass_vm::MemoryKind;

use super::memory::Location;
use super::{Record, Stream};
use crate::backlog::Work;
use crate::boundary::{Result, entry_points, misuse, require, unsupported};
use crate::code::{Code, INVALID_VALUE, NOT_SUPPORTED, OUT_OF_MEMORY};
use crate::driver::Driver;
use crate::handle::{Handle, Object, Table};
use crate::pointer::{In, Out};

const DEFAULT: Handle<Pool> = Table::FIRST;
/// A pool grows and shrinks by this many bytes.
pub const CHUNK: u64 = 32 << 20;

#[derive(Default)]
pub struct Pool {
    /// The three reuse policies, of which each is on by default.
    policies_off: [bool; 3],
    release_threshold: u64,
    reserved: Gauge,
    used: Gauge,
    /// 0 for no limit.
    max_size: u64,
}

#[derive(Default)]
pub struct Gauge {
    pub now: u64,
    pub high: u64,
}

impl Gauge {
    pub fn set(&mut self, bytes: u64) {
        (self.now, self.high) = (bytes, self.high.max(bytes));
    }

    /// Sets the high-water mark.
    pub fn reset(&mut self, value: u64) -> Result {
        require(value == 0, "a high-water mark can only be reset, with 0")?;
        self.high = self.now;
        Ok(())
    }
}

impl Object for Pool {
    const TAG: u64 = 8;
    const NOUN: &str = "memory pool";
    const IF_NULL: Code = INVALID_VALUE;
}

impl Pool {
    /// Reserves what is in use, and keeps up to `spare` bytes of what was reserved before.
    fn settle(&mut self, used: u64, spare: u64) {
        self.used.set(used);
        self.reserved.set(used.max(spare.min(self.reserved.now)).next_multiple_of(CHUNK));
    }
}

/// `CUmemPoolProps`, without the fields at its end that are reserved.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Properties {
    pub kind: u32,
    pub handle_types: u32,
    pub location: Location,
    security: usize,
    max_size: u64,
}

/// The `CUmemAllocationType` of plain device memory.
pub const PINNED: u32 = 1;

impl Properties {
    pub fn of_device() -> Self {
        let location = Location { kind: Location::DEVICE, id: 0 };
        Self { kind: PINNED, handle_types: 0, location, security: 0, max_size: 0 }
    }
}

/// `CUmemAccessDesc`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Access {
    location: Location,
    flags: u32,
}

const READ_WRITE: u32 = 3;

impl Access {
    pub fn check(&self) -> Result {
        let unchanged = self.location.is_device()? && self.flags == READ_WRITE;
        require(unchanged, "this memory is for its own device, which reads and writes it")
    }
}

/// Checks that a location and a type of allocation are those of the device's pools.
fn check_place(location: In<Location>, kind: u32) -> Result {
    const MANAGED: u32 = 2;
    require(matches!(kind, PINNED | MANAGED), "the allocation type must be PINNED or MANAGED")?;
    match kind == PINNED && location.get()?.is_this_device()? {
        true => Ok(()),
        false => Err(unsupported("pools of host or managed memory")),
    }
}

impl Driver {
    fn current_pool(&self) -> Handle<Pool> {
        self.chosen_pool.unwrap_or(DEFAULT)
    }

    /// Takes device or managed memory off the books. False if no such allocation starts there.
    pub fn forget(&mut self, address: u64) -> bool {
        let freeable = |kind| matches!(kind, MemoryKind::Device | MemoryKind::Managed);
        let allocation =
            self.gpu.allocation(address).filter(|it| freeable(it.kind) && it.name.is_none());
        let Some(allocation) = allocation else { return false };
        let Some(record) = self.records.remove(&address) else { return false };
        self.graph_pool.release(address);
        self.advice.remove(&allocation.number);
        if let Ok(pool) = self.pools.get_mut(record.pool) {
            pool.settle(pool.used.now - allocation.bytes, pool.release_threshold);
        }
        true
    }

    fn allocate_in(
        &mut self,
        pool: Handle<Pool>,
        bytes: u64,
        stream: Handle<Stream>,
    ) -> Result<u64> {
        let &Pool { used: Gauge { now: used, .. }, max_size, .. } = self.pools.get(pool)?;
        if max_size > 0 && used.saturating_add(bytes) > max_size.next_multiple_of(CHUNK) {
            return Err(OUT_OF_MEMORY.into());
        }
        if let Some(graph) = self.capture_mut(stream).map(|capture| capture.graph) {
            let (task, address) = self.plan_memory(graph, bytes, None)?;
            return self.submit_task(stream, task).map(|_| address);
        }
        self.forbid_during_capture()?;
        let address = self.gpu.allocate_async(bytes, self.streams.get(stream)?.inner)?;
        self.pools.get_mut(pool)?.settle(used + bytes, u64::MAX);
        self.records.insert(address, Record { pool, ..Record::new(Handle::NULL) });
        Ok(address)
    }
}

fn allocate(
    out: Out<u64>,
    bytes: u64,
    pool: Option<Handle<Pool>>,
    stream: Handle<Stream>,
) -> Result {
    let (mut driver, stream) = Driver::on(stream)?;
    out.set(0)?;
    let pool = pool.unwrap_or(driver.current_pool());
    if bytes > 0 { out.set(driver.allocate_in(pool, bytes, stream)?) } else { Ok(()) }
}

entry_points!(
    #[also(cuMemAllocAsync_ptsz)]
    fn cuMemAllocAsync(out: Out<u64>, bytes: u64, stream: Handle<Stream>) {
        allocate(out, bytes, None, stream)
    }

    #[also(cuMemAllocFromPoolAsync_ptsz)]
    fn cuMemAllocFromPoolAsync(
        out: Out<u64>,
        bytes: u64,
        pool: Handle<Pool>,
        stream: Handle<Stream>,
    ) {
        allocate(out, bytes, Some(pool), stream)
    }

    #[also(cuMemFreeAsync_ptsz)]
    fn cuMemFreeAsync(address: u64, stream: Handle<Stream>) {
        let (mut driver, stream) = Driver::on(stream)?;
        if address == 0 {
            return Ok(());
        }
        if let Some(graph) = driver.capture_mut(stream).map(|capture| capture.graph) {
            let task = driver.free_node(graph, address)?;
            return driver.submit_task(stream, task).map(drop);
        }
        if driver.gpu.allocation(address).is_some_and(|it| it.kind == MemoryKind::Managed) {
            return Err(misuse(
                NOT_SUPPORTED,
                "managed memory cannot be freed in a stream's order",
            )
            .help("use cuMemFree"));
        }
        driver.forbid_during_capture()?;
        if !driver.forget(address) {
            // Let any earlier free happen, so that the mistake is named and returned from here.
            driver.wait(driver.backlog.everything())?;
        }
        driver.submit(stream, Work::new(move |gpu, on| Ok(gpu.free_async(address, on)?))).map(drop)
    }

    fn cuDeviceGetDefaultMemPool(out: Out<Handle<Pool>>, device: i32) {
        Driver::for_device(device)?;
        out.set(DEFAULT)
    }

    fn cuDeviceGetMemPool(out: Out<Handle<Pool>>, device: i32) {
        out.set(Driver::for_device(device)?.current_pool())
    }

    fn cuDeviceSetMemPool(device: i32, pool: Handle<Pool>) {
        let mut driver = Driver::for_device(device)?;
        driver.pools.get(pool)?;
        driver.chosen_pool = Some(pool);
        Ok(())
    }

    fn cuMemGetDefaultMemPool(out: Out<Handle<Pool>>, location: In<Location>, kind: u32) {
        Driver::lock()?;
        check_place(location, kind).and_then(|()| out.set(DEFAULT))
    }

    fn cuMemGetMemPool(out: Out<Handle<Pool>>, location: In<Location>, kind: u32) {
        let pool = Driver::lock()?.current_pool();
        check_place(location, kind).and_then(|()| out.set(pool))
    }

    fn cuMemSetMemPool(location: In<Location>, kind: u32, pool: Handle<Pool>) {
        Driver::lock()?.pools.get(pool)?;
        let fits = kind == PINNED && location.get()?.is_this_device()?;
        require(fits, "the location and the allocation type must be the pool's own")?;
        cuDeviceSetMemPool(0, pool)
    }

    fn cuMemPoolCreate(out: Out<Handle<Pool>>, properties: In<Properties>) {
        let mut driver = Driver::lock()?;
        let Properties { kind, location, max_size, .. } = properties.get()?;
        require(kind != 0, "the pool's allocation type is not set")?;
        if kind != PINNED || !location.is_device()? {
            return Err(unsupported("pools of host or managed memory"));
        }
        out.set(driver.pools.insert(Pool { max_size: max_size.min(1 << 62), ..Pool::default() }))
    }

    fn cuMemPoolDestroy(pool: Handle<Pool>) {
        let mut driver = Driver::lock()?;
        require(pool != DEFAULT, "the default pool cannot be destroyed")?;
        driver.chosen_pool.take_if(|chosen| *chosen == pool);
        driver.pools.remove(pool).map(drop)
    }

    fn cuMemPoolTrimTo(pool: Handle<Pool>, keep: u64) {
        Driver::lock()?.pools.get_mut(pool).map(|pool| pool.settle(pool.used.now, keep))
    }

    fn cuMemPoolGetAttribute(pool: Handle<Pool>, number: u32, value: Out<u64>) {
        let driver = Driver::lock()?;
        let pool = driver.pools.get(pool)?;
        value.set(match number {
            1..=3 => return value.cast().set(i32::from(!pool.policies_off[number as usize - 1])),
            4 => pool.release_threshold,
            5 => pool.reserved.now,
            6 => pool.reserved.high,
            7 => pool.used.now,
            8 => pool.used.high,
            _ => return Err(INVALID_VALUE.into()),
        })
    }

    fn cuMemPoolSetAttribute(pool: Handle<Pool>, number: u32, value: In<u64>) {
        let mut driver = Driver::lock()?;
        let pool = driver.pools.get_mut(pool)?;
        match number {
            1..=3 => pool.policies_off[number as usize - 1] = value.cast::<i32>().get()? == 0,
            4 => pool.release_threshold = value.get()?,
            6 => pool.reserved.reset(value.get()?)?,
            8 => pool.used.reset(value.get()?)?,
            _ => return Err(misuse(INVALID_VALUE, format!("attribute {number} cannot be set"))),
        }
        Ok(())
    }

    fn cuMemPoolGetAccess(flags: Out<u32>, pool: Handle<Pool>, location: In<Location>) {
        Driver::lock()?.pools.get(pool)?;
        flags.set(if location.get()?.is_device()? { READ_WRITE } else { 0 })
    }

    fn cuMemPoolSetAccess(pool: Handle<Pool>, accesses: In<Access>, count: usize) {
        Driver::lock()?.pools.get(pool)?;
        (0..count).try_for_each(|index| accesses.nth(index)?.check())
    }
);
