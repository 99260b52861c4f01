//! `atom` and `red`, lowest lane first.

use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64, Ordering::SeqCst};

use warpglass_ptx::Space;

use super::interpret::Machine;
use super::reached::Reached;
use super::warp::Group;
use crate::lower::Atomic;
use crate::memory::Verb;
use crate::simd::{Registers, lanes};

/// Replaces `bytes` bytes at `start` by what `update` makes of them, and returns the old value.
/// Where a host thread could be updating them too, it is atomic for the host as well.
///
/// # Safety
///
/// They must be valid for reads and writes, and aligned to their size, which is at most 16.
unsafe fn modify(
    start: *mut u8,
    bytes: usize,
    on_host: bool,
    update: impl Fn(u128) -> u128,
) -> u128 {
    macro_rules! modify {
        ($integer:ty, $atomic:ty) => {
            if on_host {
                let (Ok(old) | Err(old)) =
                    <$atomic>::from_ptr(start.cast())
                        .fetch_update(SeqCst, SeqCst, |old| Some(update(old.into()) as $integer));
                old.into()
            } else {
                modify!($integer)
            }
        };
        ($integer:ty) => {
            start
                .cast::<$integer>()
                .replace(update(start.cast::<$integer>().read().into()) as $integer)
                .into()
        };
    }
    // SAFETY: by the caller's word.
    unsafe {
        match bytes {
            2 => modify!(u16, AtomicU16),
            4 => modify!(u32, AtomicU32),
            8 => modify!(u64, AtomicU64),
            _ => modify!(u128),
        }
    }
}

impl Machine<'_> {
    /// Returns the lanes that faulted.
    pub fn atomic(&mut self, here: Group, atomic: &Atomic, registers: Registers<'_>) -> u32 {
        let (bytes, mut faulted) = (atomic.element.bytes() as usize, 0);
        let (words, length, used) = (
            bytes.div_ceil(4),
            usize::from(atomic.access.bytes) / bytes,
            u128::MAX >> (128 - 8 * bytes),
        );
        for lane in lanes(here.mask) {
            let request = self.request(&atomic.access, registers, 0, lane, Verb::Update);
            let Some((start, span)) = self.locate(here, lane, request) else {
                faulted |= 1 << lane;
                continue;
            };
            let (mut olds, mut wrote) = ([0; 8], atomic.operands == 1);
            for (element, old) in olds[..length].iter_mut().enumerate() {
                let operand = |index| {
                    if index < atomic.operands {
                        registers.value(2 + (index * length + element) * words, words, lane) & used
                    } else {
                        0
                    }
                };
                let operands = [operand(0), operand(1)];
                let changed = std::cell::Cell::new(false);
                let update = |old| {
                    let new = (atomic.update)(old, operands, span.space == Space::Shared) & used;
                    changed.set(new != old);
                    new
                };
                // SAFETY: `locate` has checked the whole access, and its alignment.
                *old = unsafe { modify(start.add(element * bytes), bytes, span.on_host, update) };
                self.worker.progressed |= changed.get();
                wrote |= *old == operands[0];
            }
            if self.block.checks.is_some() {
                let reached = Reached::one(span, lane, request.address);
                self.atomic_poison(here, atomic, &reached);
                self.watch_atomic(here, &atomic.access, &reached, wrote);
            }
            if registers.results() > 0 {
                self.note_poll(span.on_host);
                olds[..length].iter().enumerate().for_each(|(element, &old)| {
                    registers.set_value(element * words, words, lane, old)
                });
            }
        }
        faulted
    }
}
