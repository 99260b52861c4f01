//! Copies and fills, for streams and graphs alike. Every shape is treated as layers of rows, and
//! checked whole before it starts.

use warpglass_vm::{Gpu, Mode, Place};

use crate::backlog::Work;
use crate::boundary::{Result, misuse, require, unsupported};
use crate::code::INVALID_VALUE;
use crate::graph::{Operation, Task};

/// Bytes in a row, rows in a layer, and layers.
pub type Extent = [u64; 3];

/// One end of a copy.
#[derive(Clone, Copy)]
pub struct End {
    place: fn(u64) -> Place,
    pub start: u64,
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
    pub origin: Extent,
    level: u64,
    memory: Memory,
    context: usize,
    pub pitch: u64,
    pub height: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Memory {
    kind: u32,
    padding: u32,
    host: u64,
    device: u64,
    array: usize,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Strided<E, const AXES: usize> {
    pub from: E,
    pub to: E,
    pub extent: [u64; AXES],
}

impl From<End2D> for End3D {
    fn from(End2D { x, y, memory, pitch }: End2D) -> Self {
        Self { origin: [x, y, 0], level: 0, memory, context: 0, pitch, height: 0 }
    }
}

impl End3D {
    /// `place` is as in [`End::flat`], and the rest as in [`End::strided`].
    pub fn new(
        place: fn(u64) -> Place,
        base: u64,
        origin: Extent,
        [pitch, height]: [u64; 2],
    ) -> Self {
        let (kind, host, device) = match place(base) {
            Place::Host(_) => (1, base, 0),
            Place::Device(_) => (2, 0, base),
            Place::Any(_) => (4, 0, base),
        };
        let memory = Memory { kind, padding: 0, host, device, array: 0 };
        Self { origin, level: 0, memory, context: 0, pitch, height }
    }

    /// Where the array of rows begins.
    pub fn base(&self) -> Place {
        match self.memory.kind {
            1 => Place::Host(self.memory.host),
            2 => Place::Device(self.memory.device),
            _ => Place::Any(self.memory.device),
        }
    }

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

/// `CUDA_MEMCPY3D`.
pub type CopyFields = Strided<End3D, 3>;

impl From<Strided<End2D, 2>> for CopyFields {
    fn from(Strided { from, to, extent: [width, height] }: Strided<End2D, 2>) -> Self {
        Self { from: from.into(), to: to.into(), extent: [width, height, 1] }
    }
}

impl CopyFields {
    pub fn resolve(&self) -> Result<Transfer> {
        let Self { from, to, extent } = *self;
        Ok(Transfer { to: to.resolve(extent)?, from: from.resolve(extent)?, extent })
    }

    /// Whether an executable graph's node can change like this: only a single row can move.
    pub fn can_become(&self, new: &Self) -> bool {
        let kinds = |it: &Self| [it.to, it.from].map(|end| end.memory.kind);
        let is_flat = |it: &Self| it.extent[1..] == [1, 1];
        let ends =
            |it: &Self| [it.to, it.from].map(|end| (end.base(), end.origin, end.pitch, end.height));
        let is_same = self.extent == new.extent && ends(self) == ends(new);
        kinds(self) == kinds(new) && (is_same || (is_flat(self) && is_flat(new)))
    }
}

/// A copy of at least one byte.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub to: End,
    pub from: End,
    pub extent: Extent,
}

impl Transfer {
    pub fn check(&self, gpu: &Gpu) -> Result {
        gpu.check_destination(self.to.row(0, 0), self.to.span(self.extent))?;
        Ok(gpu.check_source(self.from.row(0, 0), self.from.span(self.extent))?)
    }

    pub fn is_pageable(&self, gpu: &Gpu) -> bool {
        [self.to, self.from].iter().any(|end| gpu.allocation(end.start).is_none())
    }

    pub fn work(self, mode: Mode) -> Work {
        let Self { to, from, extent: [width, height, depth] } = self;
        Work::new(move |gpu, stream| {
            for (y, z) in (0..depth).flat_map(|z| (0..height).map(move |y| (y, z))) {
                // SAFETY: the driver API requires host memory to be valid until the copy is done.
                // A call that submits one with pageable memory does not return before that, unless
                // it launches a graph, whose memory the program must keep.
                unsafe { gpu.copy(to.row(y, z), from.row(y, z), width, stream, mode) }?;
            }
            Ok(())
        })
    }

    pub fn fields(&self) -> CopyFields {
        let [to, from] = [self.to, self.from].map(|end| {
            let height = end.layer_pitch.checked_div(end.row_pitch).unwrap_or(0);
            End3D::new(end.place, end.start, [0; 3], [end.row_pitch, height])
        });
        CopyFields { from, to, extent: self.extent }
    }
}

/// `CUDA_MEMSET_NODE_PARAMS`: `rows` rows, of `count` values of `size` bytes each.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Fill {
    pub start: u64,
    pub pitch: u64,
    pub value: u32,
    pub size: u32,
    pub count: u64,
    pub rows: u64,
}

impl Fill {
    /// Checks a fill of at least one value.
    pub fn task(self, gpu: &Gpu) -> Result<Task> {
        let Self { start, pitch, value, size, count, rows } = self;
        require(matches!(size, 1 | 2 | 4), "the size of a value must be 1, 2 or 4")?;
        let width = u64::from(size);
        if rows > 1 {
            require(
                pitch.is_multiple_of(width),
                "the pitch must be a multiple of the value's size",
            )?;
            require(count <= pitch / width, "a row is longer than the pitch")?;
        }
        gpu.check_fill(
            start,
            width,
            (rows - 1).saturating_mul(pitch / width).saturating_add(count),
        )?;
        let work = Work::new(move |gpu, stream| {
            let pattern = &value.to_le_bytes()[..size as usize];
            Ok((0..rows)
                .try_for_each(|row| gpu.fill(start + row * pitch, pattern, count, stream))?)
        });
        Ok(Task::new(Operation::Fill(self), work))
    }

    /// Whether an executable graph's node can change like this: only a single row can be resized.
    pub fn can_become(&self, new: &Self) -> bool {
        let shape = |it: &Self| (it.rows > 1).then_some((it.rows, it.count, it.size, it.pitch));
        shape(self) == shape(new)
    }
}
