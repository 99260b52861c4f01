//! What the driver says about an address. Programs ask about any pointer, so no answer is a finding.

use warpglass_vm::{Allocation, MemoryKind};

use crate::boundary::{Result, entry_points, require, unsupported};
use crate::code::INVALID_VALUE;
use crate::driver::Driver;
use crate::pointer::{In, Out};

// `CUpointer_attribute`.
const CONTEXT: u32 = 1;
const MEMORY_TYPE: u32 = 2;
const DEVICE_POINTER: u32 = 3;
const HOST_POINTER: u32 = 4;
const P2P_TOKENS: u32 = 5;
const SYNC_MEMOPS: u32 = 6;
const BUFFER_ID: u32 = 7;
const IS_MANAGED: u32 = 8;
const DEVICE_ORDINAL: u32 = 9;
const IS_LEGACY_IPC_CAPABLE: u32 = 10;
const RANGE_START: u32 = 11;
const RANGE_SIZE: u32 = 12;
const MAPPED: u32 = 13;
const ALLOWED_HANDLE_TYPES: u32 = 14;
const IS_RDMA_CAPABLE: u32 = 15;
const ACCESS_FLAGS: u32 = 16;
const POOL: u32 = 17;
const MAPPING_SIZE: u32 = 18;
const MAPPING_BASE: u32 = 19;
const BLOCK_ID: u32 = 20;

/// Stores an answer with the width that its attribute has.
fn store(out: Out<u64>, attribute: u32, value: u64) -> Result {
    match attribute {
        MEMORY_TYPE
        | SYNC_MEMOPS
        | IS_MANAGED
        | DEVICE_ORDINAL
        | IS_LEGACY_IPC_CAPABLE
        | MAPPED
        | IS_RDMA_CAPABLE
        | ACCESS_FLAGS => out.cast().set(value as u32),
        _ => out.set(value),
    }
}

impl Driver {
    fn describe(&self, allocation: &Allocation, address: u64, attribute: u32) -> Result<u64> {
        let record = self.records.get(&allocation.address);
        let managed = allocation.kind == MemoryKind::Managed;
        let pool = record.map_or(0, |record| record.pool.0);
        Ok(match attribute {
            CONTEXT => record.map_or(0, |record| record.context.0),
            MEMORY_TYPE => 1 + u64::from(managed || !allocation.on_host()),
            HOST_POINTER if !allocation.on_host() => 0,
            DEVICE_POINTER | HOST_POINTER => address,
            P2P_TOKENS => return Err(unsupported("peer-to-peer tokens")),
            SYNC_MEMOPS => (managed || record.is_some_and(|record| record.synchronous)).into(),
            BUFFER_ID | BLOCK_ID => allocation.number,
            IS_MANAGED => managed.into(),
            DEVICE_ORDINAL | ALLOWED_HANDLE_TYPES => 0,
            IS_LEGACY_IPC_CAPABLE | IS_RDMA_CAPABLE => {
                (allocation.kind == MemoryKind::Device && pool == 0).into()
            }
            RANGE_START | MAPPING_BASE => allocation.address,
            RANGE_SIZE | MAPPING_SIZE => allocation.bytes,
            MAPPED => 1,
            ACCESS_FLAGS => 3,
            POOL => pool,
            _ => return Err(INVALID_VALUE.into()),
        })
    }
}

entry_points!(
    fn cuPointerGetAttribute(out: Out<u64>, attribute: u32, address: u64) {
        let driver = Driver::probe()?;
        let allocation = driver.gpu.allocation(address).ok_or(INVALID_VALUE)?;
        match driver.describe(&allocation, address, attribute)? {
            0 if attribute == HOST_POINTER => Err(INVALID_VALUE.into()),
            value => store(out, attribute, value),
        }
    }

    fn cuPointerGetAttributes(count: u32, attributes: In<u32>, outs: In<Out<u64>>, address: u64) {
        const NO_DEVICE: i64 = -2;
        let driver = Driver::probe()?;
        let allocation = driver.gpu.allocation(address);
        for index in 0..count as usize {
            let attribute = attributes.nth(index)?;
            let value = match (&allocation, attribute) {
                (Some(allocation), _) => driver.describe(allocation, address, attribute)?,
                (None, HOST_POINTER) => address,
                (None, DEVICE_ORDINAL) => NO_DEVICE as u64,
                (None, RANGE_START | RANGE_SIZE) => continue,
                (None, CONTEXT..=BLOCK_ID) => 0,
                (None, _) => return Err(INVALID_VALUE.into()),
            };
            store(outs.nth(index)?, attribute, value)?;
        }
        Ok(())
    }

    fn cuPointerSetAttribute(value: In<u32>, attribute: u32, address: u64) {
        let mut driver = Driver::lock()?;
        require(attribute == SYNC_MEMOPS, "only CU_POINTER_ATTRIBUTE_SYNC_MEMOPS can be set")?;
        let start = driver.gpu.allocation(address).ok_or(INVALID_VALUE)?.address;
        driver.records.get_mut(&start).ok_or(INVALID_VALUE)?.synchronous = value.get()? != 0;
        Ok(())
    }
);
