//! Loads and stores.
//!
//! Nearly always a warp's lanes all fall in one variable, so one look-up and one vector comparison
//! check them all. Anything else goes lane by lane.
//!
//! Memory is reached only through raw pointers, and every address is checked from a copy in
//! registers. A kernel that races with itself on two host threads can get either value, as on
//! hardware, but cannot reach outside its memory.

use warpglass_ptx::Space;

use super::interpret::Machine;
use super::reached::Reached;
use super::target::{Target, read, scatter, write};
use super::warp::Group;
use crate::lower::{Access, Strength};
use crate::memory::Verb;
use crate::simd::{
    ALL, Level, Pattern, Portable, Registers, Row, first_lane, lanes_where, prefetch,
};

/// Later warps mostly want the bytes that follow, so those this far on are fetched early.
const AHEAD: usize = 2048;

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
