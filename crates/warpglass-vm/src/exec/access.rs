//! Loads, stores and `cp.async`.
//!
//! Nearly always a warp's lanes all fall in one variable, so one look-up and one vector comparison
//! check them all. Anything else goes lane by lane.
//!
//! Memory is reached only through raw pointers, and every address is checked from a copy in
//! registers. A kernel that races with itself on two host threads can get either value, as on
//! hardware, but cannot reach outside its memory.

use super::interpret::Machine;
use super::space::Request;
use super::warp::Group;
use crate::lower::Access;
use crate::memory::Verb;
use crate::simd::{ALL, Level, Pattern, Registers, Row, first_lane, lanes};
use crate::{Finding, Kind, Status};

/// The variable that a warp's first active lane falls in, seen from the low words of the lanes'
/// addresses. Their high words are all the same.
#[derive(Clone, Copy)]
struct Target {
    /// The low words that are in bounds and aligned.
    valid: Pattern,
    /// The host address that `valid.origin` stands for.
    start: *mut u8,
    /// How far apart the lanes' copies of the variable are.
    stride: u32,
    /// The first active lane's low word, less `valid.origin`. It is valid.
    leader: u32,
}

impl Target {
    /// The host address for a lane whose low word is valid.
    #[inline(always)]
    fn at(&self, low: u32, lane: usize) -> *mut u8 {
        self.start.wrapping_add(
            low.wrapping_sub(self.valid.origin) as usize + lane * self.stride as usize,
        )
    }

    /// Where 32 valid words start, if lane `n` of `mask` wants the `n`th of them.
    #[inline(always)]
    fn row(&self, level: impl Level, access: &Access, low: &Row, mask: u32) -> Option<*mut u8> {
        let first = self.leader.checked_sub(4 * first_lane(mask) as u32)?;
        let fits = (access.width, access.bytes, self.stride) == (4, 4, 0)
            && self.valid.room - first >= 124;
        let in_order = Pattern::exactly(self.valid.origin.wrapping_add(first), 4);
        (fits && level.misfits(low, in_order) & mask == 0)
            .then(|| self.start.wrapping_add(first as usize))
    }
}

/// Reads the element that goes to the word numbered `word`.
///
/// # Safety
///
/// The whole access must be valid for reads at `start`.
#[inline(always)]
unsafe fn read(start: *const u8, access: &Access, word: usize) -> u32 {
    // SAFETY: the element is within the access.
    unsafe {
        match (access.width, access.signed) {
            (1, false) => start.add(word).read().into(),
            (1, true) => start.add(word).read() as i8 as u32,
            (2, false) => start.cast::<u16>().add(word).read_unaligned().into(),
            (2, true) => start.cast::<i16>().add(word).read_unaligned() as u32,
            _ => start.cast::<u32>().add(word).read_unaligned(),
        }
    }
}

/// # Safety
///
/// The whole access must be valid for writes at `start`.
#[inline(always)]
unsafe fn write(start: *mut u8, access: &Access, word: usize, value: u32) {
    // SAFETY: the element is within the access.
    unsafe {
        match access.width {
            1 => start.add(word).write(value as u8),
            2 => start.cast::<u16>().add(word).write_unaligned(value as u16),
            _ => start.cast::<u32>().add(word).write_unaligned(value),
        }
    }
}

impl Machine<'_> {
    #[inline(always)]
    fn target(
        &mut self,
        level: impl Level,
        mask: u32,
        access: &Access,
        registers: Registers<'_>,
        verb: Verb,
    ) -> Option<Target> {
        let first = first_lane(mask);
        // Each lane's generic address is `base` plus the 32-bit sum of its low word and `offset`.
        let (base, offset) = match self.window_base(access.space) {
            Some(base) => (base, access.offset as u32),
            None => {
                let high = registers.word(1, first);
                if level.misfits(&registers.get(1), Pattern::exactly(high, 0)) & mask != 0 {
                    return None;
                }
                ((u64::from(high) << 32).wrapping_add_signed(access.offset), 0)
            }
        };
        let (sum, odd) =
            (registers.word(0, first).wrapping_add(offset), u32::from(access.bytes) - 1);
        let address = base.wrapping_add(sum.into());
        let span = self
            .span(access.space, address, first)
            .filter(|span| span.allows(verb) && address as u32 & odd == 0)?;
        // How far the other lanes can be from the first, within the variable and within 32 bits.
        let position = address.wrapping_sub(span.address);
        let after =
            span.bytes.checked_sub(access.needed.into())?.checked_sub(position)?.min((!sum).into())
                as u32;
        let before = position.min(sum.into()) as u32 & !odd;
        if access.polls {
            self.note_poll(span.on_host);
        }
        Some(Target {
            valid: Pattern {
                origin: sum.wrapping_sub(offset).wrapping_sub(before),
                step: 0,
                room: before + after,
                odd,
            },
            start: span.host.wrapping_add((position - u64::from(before)) as usize),
            stride: span.stride?,
            leader: before,
        })
    }

    pub fn note_poll(&mut self, on_host: bool) {
        self.polled = true;
        self.worker.watches_host |= on_host;
    }

    /// Returns the lanes that faulted, as do the other accesses.
    #[inline(always)]
    pub fn load(
        &mut self,
        level: impl Level,
        here: Group,
        access: &Access,
        registers: Registers<'_>,
    ) -> u32 {
        let mask = here.mask;
        let Some(target) = self.target(level, mask, access, registers, Verb::Read) else {
            return self.lane_by_lane(here, access, registers, Verb::Read);
        };
        let (low, Target { valid, start, stride, leader }) = (registers.get(0), target);
        if let Some(start) = target.row(level, access, &low, mask) {
            // SAFETY: all 32 words are in the variable.
            registers.set(0, &Row(unsafe { start.cast::<[u32; 32]>().read_unaligned() }), mask);
            return 0;
        }
        if level.misfits(&low, valid) & mask != 0 {
            return self.lane_by_lane(here, access, registers, Verb::Read);
        }
        // SAFETY: every active lane's access is in the variable, and so are the 32 words at `near`.
        unsafe {
            if stride == 0
                && level.misfits(&low, Pattern::exactly(valid.origin.wrapping_add(leader), 0))
                    & mask
                    == 0
            {
                for word in 0..registers.results() {
                    registers.set(
                        word,
                        &Row::splat(read(start.add(leader as usize), access, word)),
                        mask,
                    );
                }
            } else if stride == 0 && access.width == 4 {
                let near =
                    valid.room.checked_sub(124).map(|last| leader.min(last & !valid.odd)).filter(
                        |&near| {
                            access.needed == access.bytes
                                && level.misfits(
                                    &low,
                                    Pattern {
                                        origin: valid.origin.wrapping_add(near),
                                        room: 124,
                                        ..valid
                                    },
                                ) & mask
                                    == 0
                        },
                    );
                for word in 0..registers.results() {
                    let start = start.add(4 * word);
                    match near {
                        Some(near) => registers.set(
                            word,
                            &level.pick(
                                start.add(near as usize),
                                &low,
                                valid.origin.wrapping_add(near),
                                mask,
                            ),
                            mask,
                        ),
                        None => registers.set(
                            word,
                            &level.gather(start, &low, valid.origin, mask),
                            mask,
                        ),
                    }
                }
            } else {
                transfer(target, mask, access, registers, Verb::Read);
            }
        }
        0
    }

    #[inline(always)]
    pub fn store(
        &mut self,
        level: impl Level,
        here: Group,
        access: &Access,
        registers: Registers<'_>,
    ) -> u32 {
        self.worker.progressed = true;
        let Some(target) = self.target(level, here.mask, access, registers, Verb::Write) else {
            return self.lane_by_lane(here, access, registers, Verb::Write);
        };
        let low = registers.get(0);
        if here.mask == ALL
            && let Some(start) = target.row(level, access, &low, ALL)
        {
            // SAFETY: all 32 words are in the variable, which can be written.
            unsafe { start.cast::<[u32; 32]>().write_unaligned(registers.get(2).0) };
        } else if level.misfits(&low, target.valid) & here.mask == 0 {
            // SAFETY: every active lane's access is in the variable, which can be written.
            unsafe { transfer(target, here.mask, access, registers, Verb::Write) };
        } else {
            return self.lane_by_lane(here, access, registers, Verb::Write);
        }
        0
    }

    #[inline(never)]
    fn lane_by_lane(
        &mut self,
        here: Group,
        access: &Access,
        registers: Registers<'_>,
        verb: Verb,
    ) -> u32 {
        let mut faulted = 0;
        for lane in lanes(here.mask) {
            let Some((start, span)) =
                self.locate(here, lane, self.request(access, registers, 0, lane, verb))
            else {
                faulted |= 1 << lane;
                continue;
            };
            if access.polls {
                self.note_poll(span.on_host);
            }
            for word in 0..usize::from(access.bytes / access.width) {
                match verb {
                    Verb::Read => {
                        // SAFETY: `locate` has checked the access.
                        registers.set_word(word, lane, unsafe { read(start, access, word) })
                    }
                    // SAFETY: as above.
                    _ => unsafe { write(start, access, word, registers.word(2 + word, lane)) },
                }
            }
        }
        faulted
    }

    pub fn copy(&mut self, here: Group, [to, from]: &[Access; 2], registers: Registers<'_>) -> u32 {
        self.worker.progressed = true;
        let mut copy = |lane| {
            let (size, read) = (usize::from(to.bytes), registers.word(4, lane) as usize);
            if read > size {
                let message =
                    format!("an asynchronous copy of {size} bytes is told to read {read}");
                self.fault(here.with(1 << lane), Status::IllegalInstruction, "copied", |_| {
                    Finding::new(Kind::ApiMisuse, message)
                });
                return None;
            }
            let mut bytes = [0; 16];
            if read > 0 {
                let (source, _) = self.locate(
                    here,
                    lane,
                    Request {
                        bytes: read as u64,
                        ..self.request(from, registers, 2, lane, Verb::Read)
                    },
                )?;
                // SAFETY: `locate` has checked `read` bytes, which is at most 16.
                unsafe { source.copy_to_nonoverlapping(bytes.as_mut_ptr(), read) };
            }
            let (target, _) =
                self.locate(here, lane, self.request(to, registers, 0, lane, Verb::Write))?;
            // SAFETY: `locate` has checked `size` bytes, which is at most 16.
            unsafe { target.copy_from_nonoverlapping(bytes.as_ptr(), size) };
            Some(())
        };
        crate::simd::lanes_where(here.mask, |lane| copy(lane).is_none())
    }
}

/// Loads or stores each lane's elements.
///
/// # Safety
///
/// The address of every lane of `mask` must be valid for `target`.
#[inline(never)]
unsafe fn transfer(
    target: Target,
    mask: u32,
    access: &Access,
    registers: Registers<'_>,
    verb: Verb,
) {
    let (low, access) = (registers.get(0), *access);
    for word in 0..usize::from(access.bytes >> access.width.ilog2()) {
        if verb == Verb::Read {
            for lane in lanes(mask) {
                // SAFETY: by the caller's word.
                registers.set_word(word, lane, unsafe {
                    read(target.at(low.0[lane], lane), &access, word)
                });
            }
        } else {
            let row = registers.get(2 + word);
            for lane in lanes(mask) {
                // SAFETY: by the caller's word.
                unsafe { write(target.at(low.0[lane], lane), &access, word, row.0[lane]) };
            }
        }
    }
}
