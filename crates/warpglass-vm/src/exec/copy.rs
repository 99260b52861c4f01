//! `cp.async`. The bytes move at once, but for the checks the write lasts until it is waited for.

use super::interpret::Machine;
use super::reached::Reached;
use super::space::Request;
use super::warp::Group;
use crate::check::Record;
use crate::lower::{Access, CopyGroup};
use crate::memory::Verb;
use crate::simd::{Portable, Registers, first_lane, lanes, lanes_where};
use crate::{Finding, Kind, Status};

/// A `cp.async` that has not been waited for.
pub(super) struct Copy {
    record: Record,
    group: u32,
    variable: usize,
    offset: usize,
    bytes: usize,
}

impl Machine<'_> {
    /// Returns the lanes that faulted.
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

    /// One lane's `cp.async` writes at some time before that lane waits for it.
    fn watch_copy(&mut self, here: Group, access: &Access, reached: &Reached<'_>, changed: bool) {
        let (Some(checks), Some(layout)) = (self.block.checks.as_deref(), &self.run.layout) else {
            return;
        };
        let (record, lane) = (
            layout.in_flight(self.record(checks, layout, here.pc, true)),
            first_lane(reached.mask),
        );
        reached.cut(Portable, access, false, &mut self.worker.pieces);
        self.check_pieces(Portable, &reached.span, record, if changed { !0 } else { 0 });
        self.mark_written(&reached.span);
        let (variable, Some(checks)) = (self.variable(&reached.span), &mut self.block.checks)
        else {
            return;
        };
        let group = checks.committed.get(32 * self.warp.index + lane).copied().unwrap_or(0);
        checks.copies.push(Copy {
            record: record + lane as u64,
            group,
            variable,
            offset: reached.start as usize,
            bytes: access.bytes.into(),
        });
        checks.shared.in_flight += 1;
    }

    pub fn copy_group(&mut self, mask: u32, step: CopyGroup) {
        let (Some(checks), Some(layout)) = (self.block.checks.as_deref_mut(), &self.run.layout)
        else {
            return;
        };
        checks.committed.resize(self.run.launch.threads().next_multiple_of(32) as usize, 0);
        if let CopyGroup::Commit | CopyGroup::WaitAll = step {
            lanes(mask).for_each(|lane| checks.committed[32 * self.warp.index + lane] += 1);
        }
        let pending = match step {
            CopyGroup::Commit => return,
            CopyGroup::Wait(pending) => pending,
            CopyGroup::WaitAll => 0,
        };
        checks.copies.retain(|copy| {
            let thread = layout.thread(copy.record);
            let lands = thread / 32 == self.warp.index
                && mask >> (thread % 32) & 1 == 1
                && checks.committed[thread] - copy.group > pending;
            if lands {
                let landed = layout.record(
                    self.block.index,
                    thread,
                    layout.op(copy.record),
                    true,
                    checks.order.time,
                );
                checks.shared.variable(copy.variable).land(
                    copy.offset,
                    copy.bytes,
                    copy.record,
                    landed,
                );
            }
            !lands
        });
        checks.shared.in_flight = checks.copies.len();
    }
}
