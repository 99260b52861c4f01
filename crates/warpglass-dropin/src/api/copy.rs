//! Copies and fills. Every shape is treated as layers of rows, and checked whole before it starts.

use warpglass_vm::{Gpu, Mode, Place};

use super::{Context, Stream};
use crate::backlog::Work;
use crate::boundary::{Result, entry_points, misuse, require, unsupported};
use crate::code::INVALID_VALUE;
use crate::driver::Driver;
use crate::handle::Handle;
use crate::pointer::In;

/// Bytes in a row, rows in a layer, and layers.
type Extent = [u64; 3];

/// The stream of an asynchronous call; `None` for one that waits, on the default stream.
pub type On = Option<Handle<Stream>>;

/// One end of a copy.
#[derive(Clone, Copy)]
pub struct End {
    place: fn(u64) -> Place,
    start: u64,
    row_pitch: u64,
    layer_pitch: u64,
}

impl End {
    pub fn flat(place: fn(u64) -> Place, start: u64) -> Self {
        Self { place, start, row_pitch: 0, layer_pitch: 0 }
    }

    /// The block at `origin` in an array of rows. A pitch or a height of 0 stands for that of the
    /// copy itself.
    pub fn strided(
        place: fn(u64) -> Place,
        base: u64,
        origin: Extent,
        [pitch, rows]: [u64; 2],
        [width, height, depth]: Extent,
    ) -> Result<Self> {
        let [x, y, _] = origin;
        let fits =
            |given: u64, origin: u64, length| given == 0 || origin.saturating_add(length) <= given;
        require(fits(pitch, x, width), "a row, with its offset, is longer than the pitch")?;
        let layers_fit = depth == 1 || fits(rows, y, height);
        require(layers_fit, "the rows, with their offset, are more than a layer's height")?;
        let row_pitch = if pitch == 0 { width } else { pitch };
        let layer_pitch = row_pitch.saturating_mul(if rows == 0 { height } else { rows });
        let end = Self { place, start: base, row_pitch, layer_pitch };
        Ok(Self { start: base.saturating_add(end.offset(origin)), ..end })
    }

    fn offset(&self, [x, y, z]: Extent) -> u64 {
        let rows = y.saturating_mul(self.row_pitch);
        x.saturating_add(rows).saturating_add(z.saturating_mul(self.layer_pitch))
    }

    /// The bytes from the first that is touched to the last.
    fn span(&self, [width, height, depth]: Extent) -> u64 {
        self.offset([width, height - 1, depth - 1])
    }

    fn row(&self, y: u64, z: u64) -> Place {
        (self.place)(self.start + self.offset([0, y, z]))
    }
}

/// The fields of `CUDA_MEMCPY2D` for one end.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct End2D {
    x: u64,
    y: u64,
    memory: Memory,
    pitch: u64,
}

/// The fields of `CUDA_MEMCPY3D`, or of its peer form, for one end.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct End3D {
    origin: Extent,
    level: u64,
    memory: Memory,
    context: usize,
    pitch: u64,
    height: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Memory {
    kind: u32,
    host: u64,
    device: u64,
    array: usize,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Strided<E, const AXES: usize> {
    from: E,
    to: E,
    extent: [u64; AXES],
}

impl From<End2D> for End3D {
    fn from(End2D { x, y, memory, pitch }: End2D) -> Self {
        Self { origin: [x, y, 0], level: 0, memory, context: 0, pitch, height: 0 }
    }
}

impl End3D {
    fn resolve(self, extent: Extent) -> Result<End> {
        let (place, base): (fn(u64) -> Place, u64) = match self.memory.kind {
            1 => (Place::Host, self.memory.host),
            2 => (Place::Device, self.memory.device),
            3 => return Err(unsupported("CUDA arrays")),
            4 => (Place::Any, self.memory.device),
            kind => return Err(misuse(INVALID_VALUE, format!("there is no memory type {kind}"))),
        };
        End::strided(place, base, self.origin, [self.pitch, self.height], extent)
    }
}

impl Driver {
    /// Whether a plain copy or fill of this memory waits: only if the host can see the memory, or
    /// the program has asked for that with `CU_POINTER_ATTRIBUTE_SYNC_MEMOPS`.
    fn waits_for(&self, address: u64) -> bool {
        self.gpu.allocation(address).is_none_or(|it| {
            it.on_host() || self.records.get(&it.address).is_some_and(|record| record.synchronous)
        })
    }
}

pub fn copy(on: On, extent: Extent, ends: impl FnOnce() -> Result<[End; 2]>) -> Result {
    let (mut driver, stream) = Driver::on(on.unwrap_or(Handle::NULL))?;
    if extent.contains(&0) {
        return Ok(());
    }
    let [to, from] = ends()?;
    driver.gpu.check_destination(to.row(0, 0), to.span(extent))?;
    driver.gpu.check_source(from.row(0, 0), from.span(extent))?;
    if on.is_none() {
        driver.refuse_capture(stream, "a copy that waits cannot be captured")?;
    }
    let is_pageable = [to, from].iter().any(|end| driver.gpu.allocation(end.start).is_none());
    // Between two places on the device, even the plain call does not wait.
    let waits = on.is_none() && [to, from].iter().any(|end| driver.waits_for(end.start));
    let mode = if waits { Mode::Awaited } else { Mode::Async };
    let [width, height, depth] = extent;
    let work = Work::new(move |gpu, stream| {
        for (y, z) in (0..depth).flat_map(|z| (0..height).map(move |y| (y, z))) {
            // SAFETY: the driver API requires host memory to be valid until the copy is done. The
            // call that submits one with pageable memory does not return before that.
            unsafe { gpu.copy(to.row(y, z), from.row(y, z), width, stream, mode) }?;
        }
        Ok(())
    });
    let ticket = driver.submit(stream, work)?;
    match waits {
        true => driver.synchronize_stream(stream),
        _ if is_pageable => driver.wait(ticket),
        _ => Ok(()),
    }
}

pub fn copy_flat(on: On, to: End, from: End, bytes: u64) -> Result {
    copy(on, [bytes, 1, 1], || Ok([to, from]))
}

fn device(address: u64) -> End {
    End::flat(Place::Device, address)
}

fn host(address: u64) -> End {
    End::flat(Place::Host, address)
}

fn any(address: u64) -> End {
    End::flat(Place::Any, address)
}

fn copy_strided<E: Copy + Into<End3D>, const AXES: usize>(
    on: On,
    given: In<Strided<E, AXES>>,
) -> Result {
    let Strided { from, to, extent } = given.get()?;
    let extent = std::array::from_fn(|axis| extent.get(axis).copied().unwrap_or(1));
    copy(on, extent, || Ok([to.into().resolve(extent)?, from.into().resolve(extent)?]))
}

/// Fills `rows` rows of `count` values each.
///
/// The entry points take narrow values as `u32`, as callers without a prototype do not extend them.
pub fn fill<const N: usize>(
    on: On,
    start: u64,
    pitch: u64,
    value: [u8; N],
    count: u64,
    rows: u64,
) -> Result {
    let (mut driver, stream) = Driver::on(on.unwrap_or(Handle::NULL))?;
    if count == 0 || rows == 0 {
        return Ok(());
    }
    let width = N as u64;
    if rows > 1 {
        require(pitch.is_multiple_of(width), "the pitch must be a multiple of the value's size")?;
        require(count <= pitch / width, "a row is longer than the pitch")?;
    }
    driver.gpu.check_fill(
        start,
        width,
        (rows - 1).saturating_mul(pitch / width).saturating_add(count),
    )?;
    let work = Work::new(move |gpu: &Gpu, stream| {
        Ok((0..rows).try_for_each(|row| gpu.fill(start + row * pitch, &value, count, stream))?)
    });
    driver.submit(stream, work)?;
    match on.is_none() && driver.waits_for(start) {
        true => driver.synchronize_stream(stream),
        false => Ok(()),
    }
}

entry_points!(
    #[also(cuMemcpy_ptds)]
    fn cuMemcpy(to: u64, from: u64, bytes: u64) {
        copy_flat(None, any(to), any(from), bytes)
    }

    #[also(cuMemcpyAsync_ptsz)]
    fn cuMemcpyAsync(to: u64, from: u64, bytes: u64, stream: Handle<Stream>) {
        copy_flat(Some(stream), any(to), any(from), bytes)
    }

    #[also(cuMemcpyHtoD_v2_ptds)]
    fn cuMemcpyHtoD_v2(to: u64, from: u64, bytes: u64) {
        copy_flat(None, device(to), host(from), bytes)
    }

    #[also(cuMemcpyHtoDAsync_v2_ptsz)]
    fn cuMemcpyHtoDAsync_v2(to: u64, from: u64, bytes: u64, stream: Handle<Stream>) {
        copy_flat(Some(stream), device(to), host(from), bytes)
    }

    #[also(cuMemcpyDtoH_v2_ptds)]
    fn cuMemcpyDtoH_v2(to: u64, from: u64, bytes: u64) {
        copy_flat(None, host(to), device(from), bytes)
    }

    #[also(cuMemcpyDtoHAsync_v2_ptsz)]
    fn cuMemcpyDtoHAsync_v2(to: u64, from: u64, bytes: u64, stream: Handle<Stream>) {
        copy_flat(Some(stream), host(to), device(from), bytes)
    }

    #[also(cuMemcpyDtoD_v2_ptds)]
    fn cuMemcpyDtoD_v2(to: u64, from: u64, bytes: u64) {
        copy_flat(None, device(to), device(from), bytes)
    }

    #[also(cuMemcpyDtoDAsync_v2_ptsz)]
    fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: u64, stream: Handle<Stream>) {
        copy_flat(Some(stream), device(to), device(from), bytes)
    }

    #[also(cuMemcpyPeer_ptds)]
    fn cuMemcpyPeer(
        to: u64,
        _to_context: Handle<Context>,
        from: u64,
        _from_context: Handle<Context>,
        bytes: u64,
    ) {
        cuMemcpyDtoD_v2(to, from, bytes)
    }

    #[also(cuMemcpyPeerAsync_ptsz)]
    fn cuMemcpyPeerAsync(
        to: u64,
        _to_context: Handle<Context>,
        from: u64,
        _from_context: Handle<Context>,
        bytes: u64,
        stream: Handle<Stream>,
    ) {
        cuMemcpyDtoDAsync_v2(to, from, bytes, stream)
    }

    #[also(cuMemcpy2D_v2_ptds, cuMemcpy2DUnaligned_v2, cuMemcpy2DUnaligned_v2_ptds)]
    fn cuMemcpy2D_v2(copy: In<Strided<End2D, 2>>) {
        copy_strided(None, copy)
    }

    #[also(cuMemcpy2DAsync_v2_ptsz)]
    fn cuMemcpy2DAsync_v2(copy: In<Strided<End2D, 2>>, stream: Handle<Stream>) {
        copy_strided(Some(stream), copy)
    }

    #[also(cuMemcpy3D_v2_ptds, cuMemcpy3DPeer, cuMemcpy3DPeer_ptds)]
    fn cuMemcpy3D_v2(copy: In<Strided<End3D, 3>>) {
        copy_strided(None, copy)
    }

    #[also(cuMemcpy3DAsync_v2_ptsz, cuMemcpy3DPeerAsync, cuMemcpy3DPeerAsync_ptsz)]
    fn cuMemcpy3DAsync_v2(copy: In<Strided<End3D, 3>>, stream: Handle<Stream>) {
        copy_strided(Some(stream), copy)
    }

    #[also(cuMemsetD8_v2_ptds)]
    fn cuMemsetD8_v2(start: u64, value: u32, count: u64) {
        fill(None, start, 0, (value as u8).to_le_bytes(), count, 1)
    }

    #[also(cuMemsetD8Async_ptsz)]
    fn cuMemsetD8Async(start: u64, value: u32, count: u64, stream: Handle<Stream>) {
        fill(Some(stream), start, 0, (value as u8).to_le_bytes(), count, 1)
    }

    #[also(cuMemsetD2D8_v2_ptds)]
    fn cuMemsetD2D8_v2(start: u64, pitch: u64, value: u32, count: u64, rows: u64) {
        fill(None, start, pitch, (value as u8).to_le_bytes(), count, rows)
    }

    #[also(cuMemsetD2D8Async_ptsz)]
    fn cuMemsetD2D8Async(
        start: u64,
        pitch: u64,
        value: u32,
        count: u64,
        rows: u64,
        on: Handle<Stream>,
    ) {
        fill(Some(on), start, pitch, (value as u8).to_le_bytes(), count, rows)
    }

    #[also(cuMemsetD16_v2_ptds)]
    fn cuMemsetD16_v2(start: u64, value: u32, count: u64) {
        fill(None, start, 0, (value as u16).to_le_bytes(), count, 1)
    }

    #[also(cuMemsetD16Async_ptsz)]
    fn cuMemsetD16Async(start: u64, value: u32, count: u64, stream: Handle<Stream>) {
        fill(Some(stream), start, 0, (value as u16).to_le_bytes(), count, 1)
    }

    #[also(cuMemsetD2D16_v2_ptds)]
    fn cuMemsetD2D16_v2(start: u64, pitch: u64, value: u32, count: u64, rows: u64) {
        fill(None, start, pitch, (value as u16).to_le_bytes(), count, rows)
    }

    #[also(cuMemsetD2D16Async_ptsz)]
    fn cuMemsetD2D16Async(
        start: u64,
        pitch: u64,
        value: u32,
        count: u64,
        rows: u64,
        on: Handle<Stream>,
    ) {
        fill(Some(on), start, pitch, (value as u16).to_le_bytes(), count, rows)
    }

    #[also(cuMemsetD32_v2_ptds)]
    fn cuMemsetD32_v2(start: u64, value: u32, count: u64) {
        fill(None, start, 0, value.to_le_bytes(), count, 1)
    }

    #[also(cuMemsetD32Async_ptsz)]
    fn cuMemsetD32Async(start: u64, value: u32, count: u64, stream: Handle<Stream>) {
        fill(Some(stream), start, 0, value.to_le_bytes(), count, 1)
    }

    #[also(cuMemsetD2D32_v2_ptds)]
    fn cuMemsetD2D32_v2(start: u64, pitch: u64, value: u32, count: u64, rows: u64) {
        fill(None, start, pitch, value.to_le_bytes(), count, rows)
    }

    #[also(cuMemsetD2D32Async_ptsz)]
    fn cuMemsetD2D32Async(
        start: u64,
        pitch: u64,
        value: u32,
        count: u64,
        rows: u64,
        on: Handle<Stream>,
    ) {
        fill(Some(on), start, pitch, value.to_le_bytes(), count, rows)
    }
);
