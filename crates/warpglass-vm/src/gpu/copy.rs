//! Copies and fills, checked against the exact size of each allocation.

use super::{Gpu, State, Stream};
use crate::memory::{DEVICE_RANGE, Verb};
use crate::{Error, Result, Status};

/// One end of a copy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// An address that a kernel could use.
    Device(u64),
    /// A host pointer. It is checked if it points into pinned, registered or managed memory.
    Host(u64),
    /// Either, told apart by the address.
    Any(u64),
}

/// Whether a call waits for its stream, and so returns an earlier kernel's fault.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// It waits.
    Blocking,
    /// It does not.
    Async,
}

impl State {
    fn resolve(&self, place: Place, bytes: u64, verb: Verb) -> Result<*mut u8> {
        let (Place::Device(address) | Place::Host(address) | Place::Any(address)) = place;
        let on_device = DEVICE_RANGE.contains(&address);
        match place {
            Place::Host(_) if on_device => {
                let message =
                    "a device address was given as the host's side of a copy; are the two swapped?";
                return Err(Error::misuse(Status::InvalidValue, message));
            }
            Place::Host(1..) | Place::Any(1..)
                if !on_device && self.heap.find(address).is_none() =>
            {
                return Ok(address as *mut u8);
            }
            _ => {}
        }
        self.heap.translate(address, bytes).ok_or_else(|| {
            let finding = self.heap.explain(address).finding(verb, address, bytes);
            Error::found(
                Status::InvalidValue,
                finding.with_note("in a copy or fill that the host asked for"),
            )
        })
    }
}

impl Gpu {
    /// Copies `bytes` bytes.
    ///
    /// # Safety
    ///
    /// An end that is a pointer to the program's own memory must be valid for that many bytes.
    pub unsafe fn copy(
        &self,
        to: Place,
        from: Place,
        bytes: u64,
        stream: Stream,
        mode: Mode,
    ) -> Result<()> {
        self.call(|state| {
            state.streams.check(stream)?;
            if bytes > 0 {
                let (to, from) = (
                    state.resolve(to, bytes, Verb::Write)?,
                    state.resolve(from, bytes, Verb::Read)?,
                );
                if state.fault.is_none() {
                    // SAFETY: each end lies in a live allocation, which the lock keeps alive, or
                    // is one that the caller vouches for.
                    unsafe { std::ptr::copy(from, to, bytes as usize) };
                }
            }
            Ok(())
        })?;
        if mode == Mode::Blocking { self.synchronize_stream(stream) } else { Ok(()) }
    }

    /// Copies from the host to the device, and waits.
    pub fn write(&self, address: u64, bytes: &[u8], stream: Stream) -> Result<()> {
        let from = Place::Host(bytes.as_ptr() as u64);
        // SAFETY: the host's end is a slice of that length.
        unsafe {
            self.copy(Place::Device(address), from, bytes.len() as u64, stream, Mode::Blocking)
        }
    }

    /// Copies from the device to the host, and waits.
    pub fn read(&self, address: u64, bytes: &mut [u8], stream: Stream) -> Result<()> {
        let to = Place::Host(bytes.as_mut_ptr() as u64);
        // SAFETY: the host's end is a mutable slice of that length.
        unsafe { self.copy(to, Place::Device(address), bytes.len() as u64, stream, Mode::Blocking) }
    }

    /// Writes `pattern` `count` times over. The address must be a multiple of its length.
    pub fn fill(&self, address: u64, pattern: &[u8], count: u64, stream: Stream) -> Result<()> {
        self.call(|state| {
            state.streams.check(stream)?;
            let width = pattern.len() as u64;
            let bytes = count.saturating_mul(width);
            if bytes == 0 {
                return Ok(());
            }
            if !address.is_multiple_of(width) {
                let message = format!("a fill with {width}-byte values starts at an address that is not a multiple of {width}");
                return Err(Error::found(Status::InvalidValue, crate::Finding::new(crate::Kind::Misaligned, message)));
            }
            let start = state.resolve(Place::Device(address), bytes, Verb::Write)?;
            // SAFETY: the bytes lie in one live allocation, which the lock keeps alive and idle.
            let target = unsafe { std::slice::from_raw_parts_mut(start, bytes as usize) };
            match pattern {
                [first, rest @ ..] if rest.iter().all(|byte| byte == first) => target.fill(*first),
                _ => target.chunks_exact_mut(pattern.len()).for_each(|chunk| chunk.copy_from_slice(pattern)),
            }
            Ok(())
        })
    }
}
