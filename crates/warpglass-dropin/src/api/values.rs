//! Values in memory that a stream writes or waits for, one at a time or in batches.

use std::sync::Arc;

use warpglass_vm::{self as vm, Gpu};

use super::{Context, Stream};
use crate::backlog::Work;
use crate::boundary::{Result, entry_points, known_flags, misuse, require, unsupported};
use crate::code::{INVALID_VALUE, NOT_SUPPORTED};
use crate::driver::Driver;
use crate::graph::{Operation, Task};
use crate::handle::Handle;
use crate::pointer::In;

// `CUstreamBatchMemOpType`.
const WAIT_32: u32 = 1;
const WRITE_32: u32 = 2;
const FLUSH: u32 = 3;
const WAIT_64: u32 = 4;
const WRITE_64: u32 = 5;
const BARRIER: u32 = 6;

/// `CUstreamBatchMemOpParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ValueOperation {
    kind: u32,
    barrier_flags: u32,
    address: u64,
    value: u64,
    flags: u32,
    unused: [u32; 5],
}

impl ValueOperation {
    fn size(&self) -> usize {
        if matches!(self.kind, WAIT_32 | WRITE_32) { 4 } else { 8 }
    }

    fn check(&self, gpu: &Gpu) -> Result {
        let (address, size) = (self.address, self.size() as u64);
        match self.kind {
            WAIT_32 | WAIT_64 => {
                known_flags(self.flags, 3)?;
                require(
                    address.is_multiple_of(size),
                    "the address must be a multiple of the value's size",
                )?;
                Ok(gpu.check_source(vm::Place::Device(address), size)?)
            }
            WRITE_32 | WRITE_64 => {
                known_flags(self.flags, 1)?;
                Ok(gpu.check_fill(address, size, 1)?)
            }
            BARRIER => known_flags(self.barrier_flags, 1),
            FLUSH => Err(misuse(NOT_SUPPORTED, "this device cannot flush remote writes")),
            kind => Err(misuse(INVALID_VALUE, format!("there is no memory operation {kind}"))),
        }
    }

    fn run(&self, gpu: &Gpu, stream: vm::Stream) -> Result {
        match self.kind {
            WAIT_32 | WAIT_64 => self.wait(gpu, stream),
            WRITE_32 | WRITE_64 => {
                Ok(gpu.signal(self.address, &self.value.to_le_bytes()[..self.size()], stream)?)
            }
            _ => Ok(()),
        }
    }

    /// Waits for the value, if it is there by the time that the stream gets to the wait. Otherwise
    /// it would take later work to put it there, and work runs in the order of submission.
    fn wait(&self, gpu: &Gpu, stream: vm::Stream) -> Result {
        let mut found = [0; 8];
        gpu.poll(self.address, &mut found[..self.size()], stream)?;
        // At the top of 64 bits, one comparison serves both sizes.
        let unused = 64 - 8 * self.size();
        let (found, wanted) = (u64::from_le_bytes(found) << unused, self.value << unused);
        let holds = match self.flags {
            0 => found.wrapping_sub(wanted) as i64 >= 0,
            1 => found == wanted,
            2 => found & wanted != 0,
            _ => !(found | wanted) >> unused != 0,
        };
        if holds { Ok(()) } else { Err(unsupported("waiting for a value that is not there yet")) }
    }
}

/// `CUDA_BATCH_MEM_OP_NODE_PARAMS`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ValuesFields {
    context: Handle<Context>,
    count: u32,
    operations: In<ValueOperation>,
    flags: u32,
}

#[derive(Clone)]
pub struct ValueBatch {
    context: Handle<Context>,
    operations: Arc<[ValueOperation]>,
}

impl ValueBatch {
    pub fn read(ValuesFields { context, count, operations, flags }: ValuesFields) -> Result<Self> {
        known_flags(flags, 0).and(require(!context.is_null(), "the context is null"))?;
        require(count <= 256, "a batch has at most 256 operations")?;
        let operations = (0..count as usize).map(|index| operations.nth(index));
        Ok(Self { context, operations: operations.collect::<Result<_>>()? })
    }

    pub fn task(self, gpu: &Gpu) -> Result<Task> {
        self.operations.iter().try_for_each(|operation| operation.check(gpu))?;
        let all = self.operations.clone();
        let work = Work::new(move |gpu, on| all.iter().try_for_each(|each| each.run(gpu, on)));
        Ok(Task::new(Operation::Values(self), work))
    }

    /// Whether an executable graph's node can change like this: only a wait can change its width.
    pub fn can_become(&self, new: &Self) -> bool {
        let sort = |it: &ValueOperation| if it.kind == WAIT_64 { WAIT_32 } else { it.kind };
        self.operations.iter().map(sort).eq(new.operations.iter().map(sort))
    }

    fn count(&self) -> usize {
        self.operations.len()
    }

    /// The operations, as the program gave them.
    pub fn bytes(&self) -> Vec<u8> {
        let words = self.operations.iter().flat_map(|it| {
            let head = u64::from(it.kind) | u64::from(it.barrier_flags) << 32;
            [head, it.address, it.value, it.flags.into(), 0, 0]
        });
        words.flat_map(u64::to_le_bytes).collect()
    }

    /// `operations` points to a copy of [`Self::bytes`].
    pub fn fields(&self, operations: In<ValueOperation>) -> ValuesFields {
        ValuesFields { context: self.context, count: self.count() as u32, operations, flags: 0 }
    }
}

fn submit(
    stream: Handle<Stream>,
    batch: impl FnOnce(Handle<Context>) -> Result<ValueBatch>,
) -> Result {
    let (mut driver, stream) = Driver::on(stream)?;
    let batch = batch(driver.streams.get(stream)?.context)?;
    if batch.count() == 0 {
        return Ok(());
    }
    let task = batch.task(driver.gpu)?;
    driver.submit_task(stream, task).map(drop)
}

fn single(stream: Handle<Stream>, kind: u32, address: u64, value: u64, flags: u32) -> Result {
    let operation =
        ValueOperation { kind, barrier_flags: 0, address, value, flags, unused: [0; 5] };
    submit(stream, |context| Ok(ValueBatch { context, operations: [operation].into() }))
}

entry_points!(
    #[also(cuStreamWaitValue32_v2_ptsz)]
    fn cuStreamWaitValue32_v2(stream: Handle<Stream>, address: u64, value: u32, flags: u32) {
        single(stream, WAIT_32, address, value.into(), flags)
    }

    #[also(cuStreamWaitValue64_v2_ptsz)]
    fn cuStreamWaitValue64_v2(stream: Handle<Stream>, address: u64, value: u64, flags: u32) {
        single(stream, WAIT_64, address, value, flags)
    }

    #[also(cuStreamWriteValue32_v2_ptsz)]
    fn cuStreamWriteValue32_v2(stream: Handle<Stream>, address: u64, value: u32, flags: u32) {
        single(stream, WRITE_32, address, value.into(), flags)
    }

    #[also(cuStreamWriteValue64_v2_ptsz)]
    fn cuStreamWriteValue64_v2(stream: Handle<Stream>, address: u64, value: u64, flags: u32) {
        single(stream, WRITE_64, address, value, flags)
    }

    #[also(cuStreamBatchMemOp_v2_ptsz)]
    fn cuStreamBatchMemOp_v2(
        stream: Handle<Stream>,
        count: u32,
        operations: In<ValueOperation>,
        flags: u32,
    ) {
        submit(stream, |context| {
            ValueBatch::read(ValuesFields { context, count, operations, flags })
        })
    }
);
