//! Batches of copies, and of hints about managed memory. A batch is checked whole before it starts.

use warpglass_vm::{Mode, Place};

use super::Stream;
use super::memory::Location;
use crate::boundary::{Result, entry_points, known_flags, misuse, require, unsupported};
use crate::code::STREAM_CAPTURE_UNSUPPORTED;
use crate::driver::Driver;
use crate::handle::Handle;
use crate::pointer::{In, Out};
use crate::transfer::{End, Extent, Transfer};

/// `CUmemcpyAttributes`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CopyAttributes {
    order: u32,
    hints: [Location; 2],
    flags: u32,
}

/// `CUmemcpy3DOperand`, for a pointer.
#[derive(Clone, Copy)]
#[repr(C)]
struct Operand {
    kind: u32,
    start: u64,
    row: u64,
    height: u64,
    hint: Location,
}

/// `CUDA_MEMCPY3D_BATCH_OP`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct BlockCopy {
    from: Operand,
    to: Operand,
    extent: Extent,
    order: u32,
    flags: u32,
}

impl Operand {
    fn resolve(self, extent: Extent) -> Result<End> {
        match self.kind {
            1 => End::strided(Place::Any, self.start, [0; 3], [self.row, self.height], extent),
            2 => Err(unsupported("CUDA arrays")),
            _ => Err(misuse(
                crate::code::INVALID_VALUE,
                "an operand is neither a pointer nor an array",
            )),
        }
    }
}

impl BlockCopy {
    /// With whether it is prompt.
    fn resolve(self) -> Result<(Transfer, bool)> {
        let Self { from, to, extent, order, flags } = self;
        let (to, from) = (to.resolve(extent)?, from.resolve(extent)?);
        Ok((Transfer { to, from, extent }, is_prompt(order, flags)?))
    }
}

/// Whether a copy with these attributes must be done with its source when the call returns.
fn is_prompt(order: u32, flags: u32) -> Result<bool> {
    const DURING_API_CALL: u32 = 2;
    require((1..=3).contains(&order), "the order of access to the source is not set")?;
    known_flags(flags, 1).map(|()| order == DURING_API_CALL)
}

/// The value for each of `count` items, from runs that each start at an index.
fn spread<T: Copy>(
    values: In<T>,
    starts: In<usize>,
    runs: usize,
    count: usize,
) -> Result<impl Fn(usize) -> Result<T>> {
    let rule = "the indices must start at 0, rise, and stay below the count";
    require((1..=count).contains(&runs), rule)?;
    let mut all: Vec<usize> = Vec::new();
    for run in 0..runs {
        let start = starts.nth(run)?;
        require(start < count && all.last().map_or(start == 0, |&last| last < start), rule)?;
        all.push(start);
    }
    Ok(move |item| values.nth(all.partition_point(|&start| start <= item) - 1))
}

fn begin(stream: Handle<Stream>) -> Result<(Driver, Handle<Stream>)> {
    let (driver, stream) = Driver::on(stream)?;
    require(
        !driver.streams.get(stream)?.is_legacy(),
        "a batch cannot use the legacy default stream",
    )?;
    Ok((driver, stream))
}

/// `read` gives each copy, and whether it is prompt. `failed` is told which one is refused.
fn copy_all(
    (mut driver, stream): (Driver, Handle<Stream>),
    count: usize,
    failed: Out<usize>,
    read: impl Fn(usize) -> Result<(Transfer, bool)>,
) -> Result {
    require(count > 0, "the batch is empty")?;
    if driver.capture_of(stream).is_some() {
        return Err(misuse(STREAM_CAPTURE_UNSUPPORTED, "a batch of copies cannot be captured")
            .help("make each copy with a call of its own"));
    }
    let checked = |index| {
        let (transfer, prompt) = read(index)?;
        transfer.check(driver.gpu).map(|()| (transfer, prompt))
    };
    let all = (0..count).map(|index| checked(index).inspect_err(|_| failed.offer(index)));
    for (transfer, prompt) in all.collect::<Result<Vec<_>>>()? {
        let mode = if prompt { Mode::Awaited } else { Mode::Async };
        let ticket = driver.submit(stream, transfer.work(mode))?;
        if prompt || transfer.is_pageable(driver.gpu) {
            driver.wait(ticket)?;
        }
    }
    Ok(())
}

/// The manual gives a single copy none of a batch's rules about streams and sizes.
fn copy_one(stream: Handle<Stream>, transfer: Transfer, prompt: bool) -> Result {
    let (driver, stream) = Driver::on(stream)?;
    if driver.capture_of(stream).is_some() {
        return Err(unsupported("capturing a copy with attributes").help("use a plain copy there"));
    }
    match transfer.extent.contains(&0) {
        true => Ok(()),
        false => copy_all((driver, stream), 1, Out::NOWHERE, |_| Ok((transfer, prompt))),
    }
}

/// Checks the ranges of a batch of hints, and notes where each is prefetched to, if anywhere.
fn hint_all(
    (starts, sizes, count): (In<u64>, In<u64>, usize),
    destinations: Option<(In<Location>, In<usize>, usize)>,
    flags: u64,
    stream: Handle<Stream>,
) -> Result {
    let (mut driver, stream) = begin(stream)?;
    known_flags(flags, 0).and(require(count > 0, "the batch is empty"))?;
    driver.refuse_capture(stream, "a hint about managed memory cannot be captured")?;
    let destination =
        destinations.map(|(places, firsts, runs)| spread(places, firsts, runs, count));
    let destination = destination.transpose()?;
    (0..count).try_for_each(|index| {
        let (start, bytes) = (starts.nth(index)?, sizes.nth(index)?);
        match &destination {
            Some(destination) => driver.prefetch(start, bytes, destination(index)?),
            None => driver.managed_range(start, bytes).map(drop),
        }
    })
}

entry_points!(
    #[also(cuMemcpyBatchAsync_ptsz)]
    fn cuMemcpyBatchAsync(
        to: In<u64>,
        from: In<u64>,
        sizes: In<u64>,
        count: usize,
        attributes: In<CopyAttributes>,
        firsts: In<usize>,
        runs: usize,
        failed: Out<usize>,
        stream: Handle<Stream>,
    ) {
        let begun = begin(stream)?;
        failed.offer(usize::MAX);
        let attributes_of = spread(attributes, firsts, runs, count)?;
        let prompt = |CopyAttributes { order, flags, .. }| is_prompt(order, flags);
        (0..runs).try_for_each(|run| prompt(attributes.nth(run)?).map(drop))?;
        copy_all(begun, count, failed, |index| {
            let [to, from] = [to.nth(index)?, from.nth(index)?].map(|it| End::flat(Place::Any, it));
            let extent = [sizes.nth(index)?, 1, 1];
            require(extent[0] > 0, "a copy of a batch cannot be empty")?;
            Ok((Transfer { to, from, extent }, prompt(attributes_of(index)?)?))
        })
    }

    #[also(cuMemcpyBatchAsync_v2_ptsz)]
    fn cuMemcpyBatchAsync_v2(
        to: In<u64>,
        from: In<u64>,
        sizes: In<u64>,
        count: usize,
        attributes: In<CopyAttributes>,
        firsts: In<usize>,
        runs: usize,
        stream: Handle<Stream>,
    ) {
        cuMemcpyBatchAsync(to, from, sizes, count, attributes, firsts, runs, Out::NOWHERE, stream)
    }

    #[also(cuMemcpy3DBatchAsync_ptsz)]
    fn cuMemcpy3DBatchAsync(
        count: usize,
        copies: In<BlockCopy>,
        failed: Out<usize>,
        flags: u64,
        stream: Handle<Stream>,
    ) {
        let begun = begin(stream)?;
        failed.offer(usize::MAX);
        known_flags(flags, 0)?;
        copy_all(begun, count, failed, |index| {
            let copy = copies.nth(index)?;
            require(!copy.extent.contains(&0), "a copy of a batch cannot be empty")?;
            copy.resolve()
        })
    }

    #[also(cuMemcpy3DBatchAsync_v2_ptsz)]
    fn cuMemcpy3DBatchAsync_v2(
        count: usize,
        copies: In<BlockCopy>,
        flags: u64,
        stream: Handle<Stream>,
    ) {
        cuMemcpy3DBatchAsync(count, copies, Out::NOWHERE, flags, stream)
    }

    #[also(cuMemcpyWithAttributesAsync_ptsz)]
    fn cuMemcpyWithAttributesAsync(
        to: u64,
        from: u64,
        bytes: u64,
        attributes: In<CopyAttributes>,
        stream: Handle<Stream>,
    ) {
        let CopyAttributes { order, flags, .. } = attributes.get()?;
        let [to, from] = [to, from].map(|address| End::flat(Place::Any, address));
        let transfer = Transfer { to, from, extent: [bytes, 1, 1] };
        copy_one(stream, transfer, is_prompt(order, flags)?)
    }

    #[also(cuMemcpy3DWithAttributesAsync_ptsz)]
    fn cuMemcpy3DWithAttributesAsync(copy: In<BlockCopy>, flags: u64, stream: Handle<Stream>) {
        known_flags(flags, 0)?;
        let (transfer, prompt) = copy.get()?.resolve()?;
        copy_one(stream, transfer, prompt)
    }

    #[also(
        cuMemPrefetchBatchAsync_ptsz,
        cuMemDiscardAndPrefetchBatchAsync,
        cuMemDiscardAndPrefetchBatchAsync_ptsz
    )]
    fn cuMemPrefetchBatchAsync(
        starts: In<u64>,
        sizes: In<u64>,
        count: usize,
        places: In<Location>,
        firsts: In<usize>,
        runs: usize,
        flags: u64,
        stream: Handle<Stream>,
    ) {
        hint_all((starts, sizes, count), Some((places, firsts, runs)), flags, stream)
    }

    // Discarded memory may hold anything, so it may as well hold what it did.
    #[also(cuMemDiscardBatchAsync_ptsz)]
    fn cuMemDiscardBatchAsync(
        starts: In<u64>,
        sizes: In<u64>,
        count: usize,
        flags: u64,
        stream: Handle<Stream>,
    ) {
        hint_all((starts, sizes, count), None, flags, stream)
    }
);
