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
use crate::simd::{ALL, Level, Registers, Row, first_lane, lanes};
use crate::{Finding, Kind, Status};

/// A checked access: all 32 of `origin + offset` are valid, as an idle lane repeats an active one's.
struct Checked {
    origin: *mut u8,
    offsets: Row,
}

impl Checked {
    /// Whether each lane's address is `step` bytes after the last one's.
    #[inline(always)]
    fn steps_by(&self, level: impl Level, step: u32) -> bool {
        let first = self.offsets.0[0];
        first <= u32::MAX - 32 * step
            && level
                .nonzero(&Row::from_fn(|lane| self.offsets.0[lane] ^ (first + step * lane as u32)))
                == 0
    }

    #[inline(always)]
    fn at(&self, lane: usize) -> *mut u8 {
        self.origin.wrapping_add(self.offsets.0[lane] as usize)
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
    /// Checks all lanes at once against the variable that the first one is in.
    #[inline(always)]
    fn check(
        &mut self,
        level: impl Level,
        mask: u32,
        access: &Access,
        registers: Registers<'_>,
        verb: Verb,
    ) -> Option<Checked> {
        let (first, mut low) = (first_lane(mask), registers.get(0));
        // Each lane's generic address is `base + low`.
        let base = match self.window_base(access.space) {
            Some(base) => {
                low = Row::from_fn(|lane| low.0[lane].wrapping_add(access.offset as u32));
                base
            }
            None => {
                let (high, top) = (registers.get(1), registers.word(1, first));
                if level.nonzero(&Row::from_fn(|lane| high.0[lane] ^ top)) & mask != 0 {
                    return None;
                }
                (u64::from(top) << 32).wrapping_add_signed(access.offset)
            }
        };
        let window_offset =
            if self.window_base(access.space).is_some() { access.offset as u32 } else { 0 };
        let leader = registers.word(0, first).wrapping_add(window_offset);
        let span = self
            .span(access.space, base.wrapping_add(leader.into()), first)
            .filter(|span| span.allows(verb))?;
        let (stride, start) = (span.stride?, span.address.wrapping_sub(base) as i64);
        let lowest = u32::try_from(start.max(0)).ok()?;
        let highest = u32::try_from(
            (start + span.bytes as i64 - i64::from(access.needed)).min(u32::MAX.into()),
        )
        .ok()?;
        let (room, misalignment) = (highest.checked_sub(lowest)?, u32::from(access.bytes) - 1);
        if mask != ALL {
            low = low.or_else(mask, &Row::splat(leader));
        }
        let mut offsets = Row::from_fn(|lane| low.0[lane].wrapping_sub(lowest));
        let wrong = Row::from_fn(|lane| {
            (offsets.0[lane].max(room) ^ room)
                | low.0[lane].wrapping_add(base as u32) & misalignment
        });
        if level.nonzero(&wrong) != 0 {
            return None;
        }
        if stride != 0 {
            offsets = Row::from_fn(|lane| offsets.0[lane] + stride * lane as u32);
        }
        if access.polls {
            self.note_poll(span.on_host);
        }
        Some(Checked {
            origin: span.host.wrapping_offset((i64::from(lowest) - start) as isize),
            offsets,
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
        let Some(checked) = self.check(level, here.mask, access, registers, Verb::Read) else {
            return self.lane_by_lane(here, access, registers, Verb::Read);
        };
        // SAFETY: `check` has found every lane's access inside a live variable.
        unsafe {
            if access.bytes == 4 && access.width == 4 && checked.steps_by(level, 4) {
                registers.set(
                    0,
                    &Row(checked.at(0).cast::<[u32; 32]>().read_unaligned()),
                    here.mask,
                );
                return 0;
            }
            let uniform = checked.steps_by(level, 0);
            for word in 0..registers.results() {
                let row = match access.width {
                    _ if uniform => Row::splat(read(checked.at(0), access, word)),
                    4 => level.gather(checked.origin.wrapping_add(4 * word), &checked.offsets),
                    _ => read_narrow(&checked, access, word),
                };
                registers.set(word, &row, here.mask);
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
        let Some(checked) = self.check(level, here.mask, access, registers, Verb::Write) else {
            return self.lane_by_lane(here, access, registers, Verb::Write);
        };
        // SAFETY: `check` has found every lane's access inside a live variable that can be written.
        unsafe {
            if access.bytes == 4
                && access.width == 4
                && here.mask == ALL
                && checked.steps_by(level, 4)
            {
                checked.at(0).cast::<[u32; 32]>().write_unaligned(registers.get(2).0);
                return 0;
            }
            for word in 0..registers.operands() - 2 {
                let row = registers.get(2 + word);
                for lane in lanes(here.mask) {
                    write(checked.at(lane), access, word, row.0[lane]);
                }
            }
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

/// # Safety
///
/// `checked` must come from checking `access` for a read.
#[inline(never)]
unsafe fn read_narrow(checked: &Checked, access: &Access, word: usize) -> Row {
    // SAFETY: by the caller's word.
    Row::from_fn(|lane| unsafe { read(checked.at(lane), access, word) })
}
