//! Loads and stores.
//!
//! Nearly always a warp's lanes all fall in one variable, so one look-up and one vector comparison
//! check them all. Anything else goes lane by lane.
//!
//! Memory is reached only through raw pointers, and every address is checked from a copy in
//! registers. A kernel that races with itself on two host threads can get either value, as on
//! hardware, but cannot reach outside its memory.

use warpglass_ptx::Space;

use super::glance::Glance;
use super::interpret::Machine;
use super::reached::Reached;
use super::target::{Target, read, write};
use super::warp::Group;
use crate::lower::{Access, Strength, Witness};
use crate::memory::Verb;
use crate::simd::{
    ALL, Level, Pattern, Portable, Registers, first_lane, lanes, lanes_where, prefetch,
};

/// Later warps mostly want the bytes that follow, so those this far on are fetched early. It is
/// more than the 4 KiB that a wave saves at once.
const AHEAD: usize = 6144;

impl Machine<'_> {
    /// Makes an operation's target the variable that its first lane is in, and returns that lane's low word
    /// less the target's origin. It is mostly the same variable as last time, so the block remembers that.
    #[inline(always)]
    pub fn aim(
        &mut self,
        level: impl Level,
        pc: usize,
        mask: u32,
        access: &Access,
        registers: Registers<'_>,
        verb: Verb,
    ) -> Option<u32> {
        let (first, slot) = (first_lane(mask), self.block.slot(pc));
        let (low, (known, target)) = (registers.word(0, first), &self.block.targets[slot]);
        let leader = low.wrapping_sub(target.valid.origin);
        if (*known != pc && *known != self.own(pc))
            || leader > target.valid.room
            || leader & target.valid.odd != 0
            || target.high.is_some_and(|high| high != registers.word(1, first))
        {
            self.find_target(pc, slot, access, [low, registers.word(1, first)], first, verb)?;
        }
        let target = &self.block.targets[slot].1;
        let leader = low.wrapping_sub(target.valid.origin);
        if let Some(high) = target.high {
            if !level.fit(&registers.get(1), Pattern::exactly(high, 0), mask) {
                return None;
            }
            let ahead = target.start.wrapping_add(leader as usize + AHEAD);
            let fetch = |line: usize| prefetch(ahead.wrapping_add(64 * line));
            (0..2).for_each(fetch);
            (2..usize::from(access.bytes) / 2).for_each(fetch);
        }
        if access.polls {
            self.note_poll(target.span.on_host);
        }
        Some(leader)
    }

    /// What a target is remembered under if it is in this warp's locals.
    #[inline(always)]
    fn own(&self, pc: usize) -> usize {
        !(pc * 32 + self.warp.index)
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
        let offset = position - u64::from(before);
        let start = span.host.wrapping_add(offset as usize);
        let known = if span.space == Space::Local { self.own(pc) } else { pc };
        self.block.targets[slot] =
            (known, Target { valid, start, offset, stride: span.stride?, high, span });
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
        Group { pc, base, mask }: Group,
        access: &Access,
        registers: Registers<'_>,
    ) -> u32 {
        // Making it anew for each call that is not inlined keeps it in registers.
        let here = move || Group { pc, base, mask };
        let Some(leader) = self.aim(level, pc, mask, access, registers, Verb::Read) else {
            return self.lane_by_lane(here(), access, Verb::Read);
        };
        let (target, low) = (self.block.target(pc), registers.get(0));
        let first = target.in_order(level, access, &low, mask, leader);
        // SAFETY: both have just been found for this access.
        if !unsafe { target.load(level, first, &low, mask, access, registers) } {
            return self.lane_by_lane(here(), access, Verb::Read);
        }
        if CHECKED && !self.glance_at_load(Glance { pc, mask, access, first }, &low) {
            let low = &{ low };
            level.apart(
                #[inline(always)]
                move || {
                    self.watch_load(
                        level,
                        here(),
                        access,
                        &self.block.target(pc).reached(low, mask),
                    )
                },
            );
        }
        0
    }

    #[inline(always)]
    pub fn store<L: Level, const CHECKED: bool>(
        &mut self,
        level: L,
        Group { pc, base, mask }: Group,
        access: &Access,
        registers: Registers<'_>,
    ) -> u32 {
        let here = move || Group { pc, base, mask };
        self.worker.progressed = true;
        let Some(leader) = self.aim(level, pc, mask, access, registers, Verb::Write) else {
            return self.lane_by_lane(here(), access, Verb::Write);
        };
        let (target, low) = (self.block.target(pc), registers.get(0));
        let first = target.in_order(level, access, &low, mask, leader);
        if first.is_none() && !level.fit(&low, target.valid, mask) {
            return self.lane_by_lane(here(), access, Verb::Write);
        }
        let (glance, plain) = (
            Glance { pc, mask, access, first },
            access.strength == Strength::Weak
                && self.warp.may_signal == 0
                && !self.warp.poison.any(),
        );
        if !CHECKED || (plain && self.glance_at_store(glance, &low)) {
            // SAFETY: both have just been found for this access, and every lane is valid.
            let changed = unsafe {
                self.block.target(pc).store::<CHECKED>(level, first, mask, access, registers)
            };
            if CHECKED {
                self.glance_after_store(glance, changed);
            }
            return 0;
        }
        level.apart(
            #[inline(always)]
            move || {
                let (registers, target) = (self.registers(here()), *self.block.target(pc));
                let low = registers.get(0);
                let reached = target.reached(&low, mask);
                self.before_write(level, access, &reached);
                // SAFETY: as above.
                let changed =
                    unsafe { target.store::<true>(level, first, mask, access, registers) };
                self.after_write(level, here(), access, &reached, changed);
            },
        );
        0
    }

    /// For a launch in which races are checked.
    pub fn witness(
        &mut self,
        here: Group,
        Witness { access, holds }: &Witness,
        registers: Registers<'_>,
    ) {
        let test = |mask: u32, (operand, &holds): (usize, &bool)| {
            mask & (Portable.nonzero(&registers.get(operand)) ^ if holds { 0 } else { ALL })
        };
        let here = here.with((2..).zip(holds).fold(here.mask, test));
        if here.mask == 0 {
            return;
        }
        let low = registers.get(0);
        let aimed = self.aim(Portable, here.pc, here.mask, access, registers, Verb::Read);
        match aimed.map(|_| *self.block.target(here.pc)) {
            Some(target) if Portable.fit(&low, target.valid, here.mask) => {
                self.watch_read(Portable, here, access, &target.reached(&low, here.mask));
            }
            _ => {
                for lane in lanes(here.mask) {
                    let request = self.request(access, registers, 0, lane, Verb::Read);
                    if let Some((_, span)) = self.locate(here, lane, request) {
                        self.watch_read(
                            Portable,
                            here,
                            access,
                            &Reached::one(span, lane, request.address),
                        );
                    }
                }
            }
        }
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
                for word in words {
                    // SAFETY: `locate` has checked the access.
                    registers.set_word(word, lane, unsafe { read(start, access, word) });
                }
            } else {
                let write = |changed, word| {
                    // SAFETY: as above.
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
}
