//! Loads, stores and `cp.async`.
//!
//! Nearly always a warp's lanes all fall in one variable, so one look-up and one vector comparison
//! check them all. Anything else goes lane by lane.
//!
//! Memory is reached only through raw pointers, and every address is checked from a copy in
//! registers. A kernel that races with itself on two host threads can get either value, as on
//! hardware, but cannot reach outside its memory.

use warpglass_ptx::Space;

use super::interpret::Machine;
use super::space::{Request, Span};
use super::warp::Group;
use super::watch::Reached;
use crate::check::LINE;
use crate::lower::{Access, Strength};
use crate::memory::Verb;
use crate::simd::{
    ALL, Level, Pattern, Portable, Registers, Row, first_lane, lanes, lanes_where, prefetch,
};
use crate::{Finding, Kind, Status};

/// Later warps mostly want the bytes that follow, so those this far on are fetched early.
const AHEAD: usize = 2048;

/// The variable that a warp's first active lane falls in, seen from the low words of the lanes'
/// addresses. Their high words are all the same.
#[derive(Clone, Copy)]
pub(super) struct Target {
    /// The low words that are in bounds and aligned.
    valid: Pattern,
    /// The host address that `valid.origin` stands for.
    start: *mut u8,
    /// How far apart the lanes' copies of the variable are.
    stride: u32,
    /// The first active lane's low word, less `valid.origin`. It is valid.
    leader: u32,
    /// The high word of the addresses, if they have 64 bits.
    high: Option<u32>,
    span: Span,
}

// SAFETY: its pointers are into its own block's storage, which moves with it, or into allocations that
// every thread of the launch may use.
unsafe impl Send for Target {}

impl Target {
    pub const NONE: Self = Self {
        valid: Pattern { origin: 0, step: 0, room: 0, odd: 0 },
        start: std::ptr::null_mut(),
        stride: 0,
        leader: 0,
        high: None,
        span: Span::EMPTY,
    };

    /// The host address for a lane whose low word is valid.
    #[inline(always)]
    fn at(&self, low: u32, lane: usize) -> *mut u8 {
        self.start.wrapping_add(
            low.wrapping_sub(self.valid.origin) as usize + lane * self.stride as usize,
        )
    }

    /// The offset of a line of global memory, if a whole warp's `row` is exactly one.
    #[inline(always)]
    fn line(&self, row: Option<*mut u8>, mask: u32) -> Option<u64> {
        let offset = (row? as usize - self.span.host as usize) as u64;
        (mask == ALL
            && self.span.space == Space::Global
            && (self.span.address + offset).is_multiple_of(LINE))
        .then_some(offset)
    }

    /// For an access whose lanes are all valid.
    #[inline(always)]
    fn reached<'r>(&self, low: &'r Row, mask: u32) -> Reached<'r> {
        let start = (self.start as usize - self.span.host as usize) as u64;
        Reached {
            span: self.span,
            mask,
            low,
            origin: self.valid.origin,
            start,
            leader: self.leader,
        }
    }

    /// The offset of 32 valid words among which every lane of `mask` finds its first.
    #[inline(always)]
    fn near(&self, level: impl Level, access: &Access, low: &Row, mask: u32) -> Option<u32> {
        let near = self.leader.min(self.valid.room.checked_sub(124)? & !self.valid.odd);
        let within =
            Pattern { origin: self.valid.origin.wrapping_add(near), room: 124, ..self.valid };
        let fits = access.width == 4 && self.stride == 0 && access.needed == access.bytes;
        if fits && level.misfits(low, within) & mask == 0 { Some(near) } else { None }
    }

    /// # Safety
    ///
    /// `near` must come from [`Target::near`] for an access that has this word.
    #[inline(always)]
    unsafe fn pick(&self, level: impl Level, near: u32, word: usize, low: &Row, mask: u32) -> Row {
        // SAFETY: by the caller's word.
        unsafe {
            level.pick(
                self.start.add(near as usize + 4 * word),
                low,
                self.valid.origin.wrapping_add(near),
                mask,
            )
        }
    }

    /// Where 32 valid words start, if lane `n` of `mask` wants the `n`th of them.
    #[inline(always)]
    fn row(&self, level: impl Level, access: &Access, low: &Row, mask: u32) -> Option<*mut u8> {
        let first = self.leader.checked_sub(4 * first_lane(mask) as u32)?;
        let fits = (access.width, access.bytes, self.stride) == (4, 4, 0)
            && self.valid.room - first >= 124;
        let in_order = Pattern::exactly(self.valid.origin.wrapping_add(first), 4);
        if fits && level.misfits(low, in_order) & mask == 0 {
            Some(self.start.wrapping_add(first as usize))
        } else {
            None
        }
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

/// Writes the element from the word numbered `word`, and says whether that changed it.
///
/// # Safety
///
/// The whole access must be valid for reads and writes at `start`.
#[inline(always)]
unsafe fn write(start: *mut u8, access: &Access, word: usize, value: u32) -> bool {
    // SAFETY: the element is within the access, which is aligned.
    unsafe {
        match access.width {
            1 => start.add(word).replace(value as u8) != value as u8,
            2 => start.cast::<u16>().add(word).replace(value as u16) != value as u16,
            _ => start.cast::<u32>().add(word).replace(value) != value,
        }
    }
}

impl Machine<'_> {
    /// An operation mostly reaches the same variable as last time, so the block remembers that.
    #[inline(always)]
    fn target(
        &mut self,
        level: impl Level,
        pc: usize,
        mask: u32,
        access: &Access,
        registers: Registers<'_>,
        verb: Verb,
    ) -> Option<Target> {
        let (first, slot) = (first_lane(mask), pc & (self.block.targets.len() - 1));
        let (low, (known, target)) = (registers.word(0, first), &self.block.targets[slot]);
        let leader = low.wrapping_sub(target.valid.origin);
        if *known != pc
            || leader > target.valid.room
            || leader & target.valid.odd != 0
            || target.high.is_some_and(|high| high != registers.word(1, first))
        {
            self.find_target(pc, slot, access, [low, registers.word(1, first)], first, verb)?;
        }
        let target = self.block.targets[slot].1;
        let leader = low.wrapping_sub(target.valid.origin);
        if let Some(high) = target.high {
            if level.misfits(&registers.get(1), Pattern::exactly(high, 0)) & mask != 0 {
                return None;
            }
            prefetch(target.start.wrapping_add(leader as usize + AHEAD));
        }
        if access.polls {
            self.note_poll(target.span.on_host);
        }
        Some(Target { leader, ..target })
    }

    /// What `target` has just found for an operation, but for its leader.
    #[inline(always)]
    fn last_target(&self, pc: usize) -> &Target {
        &self.block.targets[pc & (self.block.targets.len() - 1)].1
    }

    /// Runs the general form of a check outside the inner loop, on the access that `target` has just found.
    #[inline(always)]
    fn watch_apart(
        &mut self,
        level: impl Level,
        Group { pc, base, mask }: Group,
        leader: u32,
        check: impl FnOnce(&mut Self, &Reached<'_>),
    ) {
        level.apart(
            #[inline(always)]
            move || {
                let (low, target) = (
                    self.registers(Group { pc, base, mask }).get(0),
                    Target { leader, ..*self.last_target(pc) },
                );
                check(self, &target.reached(&low, mask));
            },
        );
    }

    /// Fills a slot with the variable that one lane's address is in.
    #[inline(never)]
    fn find_target(
        &mut self,
        pc: usize,
        slot: usize,
        access: &Access,
        [low, high]: [u32; 2],
        lane: usize,
        verb: Verb,
    ) -> Option<()> {
        // Each lane's generic address is `base` plus the 32-bit sum of its low word and `offset`.
        let (base, offset, high) = match self.window_base(access.space) {
            Some(base) => (base, access.offset as u32, None),
            None => ((u64::from(high) << 32).wrapping_add_signed(access.offset), 0, Some(high)),
        };
        let (sum, odd) = (low.wrapping_add(offset), u32::from(access.bytes) - 1);
        let address = base.wrapping_add(sum.into());
        let span = self
            .span(access.space, address, lane)
            .filter(|span| span.allows(verb) && address as u32 & odd == 0)?;
        // How far the other lanes can be from this one, within the variable and within 32 bits.
        let position = address.wrapping_sub(span.address);
        let after =
            span.bytes.checked_sub(access.needed.into())?.checked_sub(position)?.min((!sum).into())
                as u32;
        let before = position.min(sum.into()) as u32 & !odd;
        let valid =
            Pattern { origin: low.wrapping_sub(before), step: 0, room: before + after, odd };
        let start = span.host.wrapping_add((position - u64::from(before)) as usize);
        // Each warp has its own locals, so those are not remembered.
        let known = if span.space == Space::Local { 0 } else { pc };
        self.block.targets[slot] =
            (known, Target { valid, start, stride: span.stride?, leader: before, high, span });
        Some(())
    }

    pub fn note_poll(&mut self, on_host: bool) {
        self.polled = true;
        self.worker.watches_host |= on_host;
    }

    /// Returns the lanes that faulted, as do the other accesses.
    #[inline(always)]
    pub fn load<L: Level, const CHECKED: bool>(
        &mut self,
        level: L,
        here: Group,
        access: &Access,
        registers: Registers<'_>,
    ) -> u32 {
        let Group { pc, base, mask } = here;
        // Making it anew for each call that is not inlined keeps it in registers.
        let here = move || Group { pc, base, mask };
        let Some(target) = self.target(level, pc, mask, access, registers, Verb::Read) else {
            return self.lane_by_lane(here(), access, Verb::Read);
        };
        let low = registers.get(0);
        let near = if L::PICKS && access.bytes == 4 && target.high.is_none() {
            target.near(level, access, &low, mask)
        } else {
            None
        };
        let row = if near.is_none() { target.row(level, access, &low, mask) } else { None };
        if near.is_none() && row.is_none() && level.misfits(&low, target.valid) & mask != 0 {
            return self.lane_by_lane(here(), access, Verb::Read);
        }
        let line = if CHECKED && !access.polls && access.is_whole() {
            target.line(row, mask)
        } else {
            None
        };
        if CHECKED
            && !line.is_some_and(|offset| self.watch_line_read(pc, &target.span, offset))
            && !self.list_read(pc, access, &target.reached(&low, mask))
        {
            self.watch_apart(
                level,
                here(),
                target.leader,
                #[inline(always)]
                move |machine, reached| machine.watch_load(level, here(), access, reached),
            );
        }
        // SAFETY: every active lane's access is in the variable, and so are the 32 words at `near` or `row`.
        unsafe {
            match (near, row) {
                (Some(near), _) => registers.set(0, &target.pick(level, near, 0, &low, mask), mask),
                (_, Some(start)) => {
                    registers.set(0, &Row(start.cast::<[u32; 32]>().read_unaligned()), mask)
                }
                _ => level.apart(
                    #[inline(always)]
                    move || {
                        let (registers, target) = (self.registers(here()), self.last_target(pc));
                        Target {
                            leader: registers
                                .word(0, first_lane(mask))
                                .wrapping_sub(target.valid.origin),
                            ..*target
                        }
                        .gather(
                            level,
                            &registers.get(0),
                            mask,
                            access,
                            registers,
                        );
                    },
                ),
            }
        }
        0
    }

    #[inline(always)]
    pub fn store<L: Level, const CHECKED: bool>(
        &mut self,
        level: L,
        here: Group,
        access: &Access,
        registers: Registers<'_>,
    ) -> u32 {
        let Group { pc, base, mask } = here;
        let here = move || Group { pc, base, mask };
        self.worker.progressed = true;
        let Some(target) = self.target(level, pc, mask, access, registers, Verb::Write) else {
            return self.lane_by_lane(here(), access, Verb::Write);
        };
        let low = registers.get(0);
        let row = target
            .row(level, access, &low, mask)
            .filter(|_| mask == ALL || target.span.space == Space::Shared);
        if row.is_none() && level.misfits(&low, target.valid) & mask != 0 {
            return self.lane_by_lane(here(), access, Verb::Write);
        }
        let plain = CHECKED
            && access.strength == Strength::Weak
            && self.warp.may_signal == 0
            && !self.warp.poison.any();
        let line = if plain { target.line(row, mask) } else { None };
        match line {
            Some(offset) => self.before_line_write(&target.span, offset),
            None if CHECKED => self.watch_apart(
                level,
                here(),
                target.leader,
                #[inline(always)]
                |machine, reached| machine.before_write(level, access, reached),
            ),
            None => {}
        }
        let changed = match row.map(|start| start.cast::<[u32; 32]>()) {
            // SAFETY: all 32 words are in the variable, which can be written. If some are written
            // back as they were, it is shared memory, which only this host thread uses.
            Some(start) => unsafe {
                let old = if CHECKED || mask != ALL {
                    Row(start.read_unaligned())
                } else {
                    Row::default()
                };
                let new = registers.get(2).or_else(mask, &old);
                start.write_unaligned(new.0);
                if CHECKED {
                    level.nonzero(&Row::from_fn(|lane| new.0[lane] ^ old.0[lane]))
                } else {
                    0
                }
            },
            // SAFETY: every active lane's access is in the variable, which can be written.
            None => unsafe { scatter(self.registers(here()), self.last_target(pc), mask, access) },
        };
        match line {
            Some(offset) => self.after_line_write(pc, &target.span, offset, changed),
            None if CHECKED => self.watch_apart(
                level,
                here(),
                target.leader,
                #[inline(always)]
                move |machine, reached| {
                    machine.after_write(level, here(), access, reached, changed)
                },
            ),
            None => {}
        }
        0
    }

    #[inline(never)]
    fn lane_by_lane(&mut self, here: Group, access: &Access, verb: Verb) -> u32 {
        let registers = self.registers(here);
        lanes_where(here.mask, |lane| {
            let request = self.request(access, registers, 0, lane, verb);
            let Some((start, span)) = self.locate(here, lane, request) else { return true };
            if access.polls {
                self.note_poll(span.on_host);
            }
            let (reached, words) = (
                Reached::one(span, lane, request.address),
                0..usize::from(access.bytes / access.width),
            );
            if verb == Verb::Read {
                if self.block.checks.is_some() {
                    self.watch_load(Portable, here, access, &reached);
                }
                // SAFETY: `locate` has checked the access.
                words.for_each(|word| {
                    registers.set_word(word, lane, unsafe { read(start, access, word) })
                });
            } else {
                // SAFETY: as above.
                let write = |changed, word| {
                    changed | unsafe { write(start, access, word, registers.word(2 + word, lane)) }
                };
                self.before_write(Portable, access, &reached);
                self.after_write(
                    Portable,
                    here,
                    access,
                    &reached,
                    u32::from(words.fold(false, write)) << lane,
                );
            }
            false
        })
    }

    pub fn copy(&mut self, here: Group, ends: &[Access; 2], registers: Registers<'_>) -> u32 {
        self.worker.progressed = true;
        lanes_where(here.mask, |lane| self.copy_lane(here, lane, ends, registers).is_none())
    }

    fn copy_lane(
        &mut self,
        here: Group,
        lane: usize,
        [to, from]: &[Access; 2],
        registers: Registers<'_>,
    ) -> Option<()> {
        let (size, read) = (usize::from(to.bytes), registers.word(4, lane) as usize);
        if read > size {
            let message = format!("an asynchronous copy of {size} bytes is told to read {read}");
            self.fault(here.with(1 << lane), Status::IllegalInstruction, "copied", |_| {
                Finding::new(Kind::ApiMisuse, message)
            });
            return None;
        }
        let (mut bytes, mut poisoned) = ([0; 16], None);
        if read > 0 {
            let request = Request {
                bytes: read as u64,
                ..self.request(from, registers, 2, lane, Verb::Read)
            };
            let (source, span) = self.locate(here, lane, request)?;
            // SAFETY: `locate` has checked `read` bytes, which is at most 16.
            unsafe { source.copy_to_nonoverlapping(bytes.as_mut_ptr(), read) };
            let (reached, used) =
                (Reached::one(span, lane, request.address), u16::MAX >> (16 - read));
            poisoned = self
                .watch_read(Portable, here, &Access { used, ..*from }, &reached)
                .then_some(reached);
        }
        let request = self.request(to, registers, 0, lane, Verb::Write);
        let (target, span) = self.locate(here, lane, request)?;
        // SAFETY: `locate` has checked `size` bytes, of shared memory, which only this thread uses.
        let target = unsafe { std::slice::from_raw_parts_mut(target, size) };
        let (changed, reached) =
            (*target != bytes[..size], Reached::one(span, lane, request.address));
        target.copy_from_slice(&bytes[..size]);
        self.watch_copy(here, to, &reached, changed);
        poisoned
            .into_iter()
            .for_each(|source| self.copy_poison(here, &reached, &source, read as u64));
        Some(())
    }
}

impl Target {
    /// Loads lanes that are not in order.
    ///
    /// # Safety
    ///
    /// The word of `low` must be valid in every lane of `mask`.
    #[inline(always)]
    unsafe fn gather<L: Level>(
        &self,
        level: L,
        low: &Row,
        mask: u32,
        access: &Access,
        registers: Registers<'_>,
    ) {
        let &Self { valid, start, stride, leader, .. } = self;
        let uniform = stride == 0
            && level.misfits(low, Pattern::exactly(valid.origin.wrapping_add(leader), 0)) & mask
                == 0;
        if !uniform && (stride != 0 || access.width != 4) {
            // SAFETY: by the caller's word.
            return unsafe { gather_slowly(self, mask, access, registers) };
        }
        let near = if L::PICKS && !uniform { self.near(level, access, low, mask) } else { None };
        for word in 0..registers.results() {
            // SAFETY: by the caller's word.
            let row = unsafe {
                match near {
                    _ if uniform => Row::splat(read(start.add(leader as usize), access, word)),
                    Some(near) => self.pick(level, near, word, low, mask),
                    None => level.gather(start.add(4 * word), low, valid.origin, mask),
                }
            };
            registers.set(word, &row, mask);
        }
    }
}

/// # Safety
///
/// The address of every lane of `mask` must be valid for `target`.
#[inline(never)]
unsafe fn gather_slowly(target: &Target, mask: u32, access: &Access, registers: Registers<'_>) {
    let (low, access) = (registers.get(0), *access);
    for word in 0..registers.results() {
        // SAFETY: by the caller's word.
        lanes(mask).for_each(|lane| {
            registers
                .set_word(word, lane, unsafe { read(target.at(low.0[lane], lane), &access, word) })
        });
    }
}

/// Stores each lane's elements, and returns the lanes that changed memory.
///
/// # Safety
///
/// The address of every lane of `mask` must be valid for `target`, which must allow writes.
#[inline(never)]
unsafe fn scatter(registers: Registers<'_>, target: &Target, mask: u32, access: &Access) -> u32 {
    let (low, access) = (registers.get(0), *access);
    (0..registers.operands() - 2).fold(0, |changed, word| {
        let row = registers.get(2 + word);
        // SAFETY: by the caller's word.
        changed
            | lanes_where(mask, |lane| unsafe {
                write(target.at(low.0[lane], lane), &access, word, row.0[lane])
            })
    })
}
