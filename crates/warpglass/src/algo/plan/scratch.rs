//! Scratch memory, from the pool or from the caller's workspace.
//!
//! The words through which blocks talk (`cuda/letters.cuh`) must not hold the launch's stamp
//! beforehand. Clearing them costs a launch, which for short input is half of the time. So a stream
//! keeps some, and gives each launch a new stamp. A graph repeats its stamp, and a workspace may hold
//! anything, so those are cleared.

use super::{Call, get_or_make};
use crate::__private::{hold_replays, lock};
use crate::{Alarm, Buffer, DeviceType, Error, ErrorKind, Result, SliceMut};

/// What each part is aligned to.
const ALIGNMENT: usize = 256;
/// `Letters::reserved` in C++.
const RESERVED_WORDS: usize = 16;
/// The 512 KiB that a stream keeps. Work that needs more is so long that clearing costs it little.
const KEPT_WORDS: usize = 1 << 16;
const PARTS: usize = 4;

/// The scratch of one call.
#[derive(Clone, Copy, Default)]
pub struct Needs {
    words: usize,
    /// In bytes.
    parts: [usize; PARTS],
}

impl Needs {
    /// Only what it takes to raise the alarm.
    pub const ALARM: Self = Self { words: RESERVED_WORDS, parts: [0; PARTS] };

    /// That, and `count` letters of `bytes` each.
    pub fn letters(count: usize, bytes: usize) -> Self {
        let words = count.saturating_mul(bytes.div_ceil(4)).saturating_add(RESERVED_WORDS);
        Self { words, ..Self::ALARM }
    }

    /// The letters of `cuda/look_back.cuh`, for any width of warp from 32 up.
    pub fn look_back(tiles: usize, bytes: usize) -> Self {
        Self::letters(tiles.saturating_add(tiles / 16).saturating_add(66), bytes)
    }

    /// Sets a part to `len` elements of `size` bytes.
    pub fn part(mut self, index: usize, len: usize, size: usize) -> Self {
        self.parts[index] = len.saturating_mul(size);
        self
    }

    /// The size of a workspace that is enough wherever it starts.
    pub fn bytes(&self) -> usize {
        let sizes = self.parts.into_iter().chain([self.words.saturating_mul(8)]);
        let padded = sizes.filter(|&size| size > 0).map(|size| size.saturating_add(ALIGNMENT - 1));
        padded.fold(0, usize::saturating_add)
    }
}

/// What was needed. Anything that was not is `None`.
pub struct Scratch<'a> {
    pub words: Option<SliceMut<'a, u64>>,
    pub stamp: u32,
    pub parts: [Option<SliceMut<'a, u8>>; PARTS],
}

pub struct KeptLetters {
    words: Buffer<u64>,
    last_stamp: u32,
}

impl Call<'_> {
    /// Lends the scratch to `launch`.
    pub fn with_scratch(
        &mut self,
        needs: Needs,
        launch: impl FnOnce(Scratch<'_>) -> Result<()>,
    ) -> Result<()> {
        let (name, stream) = (self.name, self.stream);
        let is_kept = self.workspace.is_none()
            && !stream.is_capturing()
            && (1..=KEPT_WORDS).contains(&needs.words);
        let rest = if is_kept { Needs { words: 0, ..needs } } else { needs };
        let bytes = rest.bytes();

        let mut pooled;
        let mut memory = match &mut self.workspace {
            _ if bytes == 0 => None,
            Some(workspace) if workspace.len() < bytes => {
                let message = format!(
                    "`{name}` needs {bytes} bytes of scratch memory, but its workspace has {}",
                    workspace.len()
                );
                return Err(Error::out_of_memory(bytes, message)
                    .with_help("size the workspace with `algo::scratch`; nothing was changed"));
            }
            Some(workspace) => Some(workspace.into()),
            None => {
                pooled = stream.alloc::<u8>(bytes).map_err(|error| no_room(name, bytes, error))?;
                Some(pooled.as_slice_mut())
            }
        };
        // Later launches trust what earlier ones have read and left, which a graph could rewrite.
        let _replays = memory.is_some().then(|| hold_replays(stream));
        let mut parts = [const { None }; PARTS];
        for (part, bytes) in parts.iter_mut().zip(rest.parts) {
            *part = take(&mut memory, bytes)?;
        }
        if !is_kept {
            let mut words = take(&mut memory, 8 * rest.words)?;
            if let Some(words) = &mut words {
                stream.fill(words.slice_mut(..)?.cast::<u32>()?, 0)?;
            }
            return launch(Scratch { words, stamp: 1, parts });
        }

        let mut kept = lock(&self.kept.letters);
        let kept = get_or_make(&mut kept, || {
            let words =
                stream.alloc(KEPT_WORDS).map_err(|why| no_room(name, 8 * KEPT_WORDS, why))?;
            Ok(KeptLetters { words, last_stamp: u32::MAX })
        })?;
        if kept.last_stamp == u32::MAX {
            stream.fill(kept.words.as_slice_mut().cast::<u32>()?, 0)?;
            kept.last_stamp = 0;
        }
        kept.last_stamp += 1;
        launch(Scratch { words: Some(kept.words.as_slice_mut()), stamp: kept.last_stamp, parts })
    }

    /// The same for a kernel that can raise the alarm.
    pub fn with_alarm(
        &mut self,
        needs: Needs,
        launch: impl FnOnce(Scratch<'_>, &Alarm) -> Result<()>,
    ) -> Result<()> {
        let alarm = self.kept.alarm(self.stream)?;
        self.with_scratch(needs, |scratch| launch(scratch, alarm))
    }
}

/// Cuts the next aligned `bytes` off `memory`.
fn take<'a, T: DeviceType>(
    memory: &mut Option<SliceMut<'a, u8>>,
    bytes: usize,
) -> Result<Option<SliceMut<'a, T>>> {
    let Some(all) = memory.take_if(|_| bytes > 0) else { return Ok(None) };
    // SAFETY: the address is not followed.
    let address = unsafe { all.as_slice().device_ptr() }.address() as usize;
    let (_, aligned) = all.split_at(address.wrapping_neg() % ALIGNMENT)?;
    let (part, rest) = aligned.split_at(bytes)?;
    *memory = Some(rest);
    part.cast().map(Some)
}

/// Lends a part again, for one more launch.
pub fn lend<'a, T: DeviceType>(part: &'a mut Option<SliceMut<'_, T>>) -> Option<SliceMut<'a, T>> {
    part.as_mut().map(Into::into)
}

fn no_room(name: &str, bytes: usize, error: Error) -> Error {
    if !matches!(error.kind(), ErrorKind::OutOfMemory { .. }) {
        return error;
    }
    let message = format!("`{name}` needs {bytes} bytes of scratch memory: {}", error.message());
    Error::out_of_memory(bytes, message)
        .with_help("drop other buffers, pass a workspace, or work in pieces; nothing was changed")
}
