//! Tells the checks of accesses that have been found to be in bounds.

use std::sync::atomic::AtomicU64;

use rustc_hash::FxHashMap;
use warpglass_ptx::Space;

use super::Run;
use super::interpret::Machine;
use super::space::Span;
use super::warp::Group;
use super::waves::Sink;
use crate::check::{
    self, Bits, Detector, LINE, Layout, Order, Record, Released, Shades, SharedShadow, View,
    line_mask,
};
use crate::lower::{Access, CopyGroup, Program, Scope, Strength};
use crate::simd::{Level, Pattern, Portable, Row, first_lane, lanes};

/// What the checks know of one block.
pub(super) struct Checks {
    pub order: Order,
    pub shared: SharedShadow,
    /// For shared and local memory.
    pub shades: Shades,
    released: FxHashMap<u64, Released>,
    copies: Vec<Copy>,
    /// For each thread, how many groups of copies it has committed.
    committed: Vec<u32>,
}

/// A `cp.async` that has not been waited for.
struct Copy {
    record: Record,
    group: u32,
    variable: usize,
    offset: usize,
    bytes: usize,
}

/// The lanes of one access that fall in one variable.
#[derive(Clone, Copy)]
pub(super) struct Reached<'r> {
    pub span: Span,
    pub mask: u32,
    /// A lane's offset in the variable is `start` plus its word of `low` less `origin`.
    pub low: &'r Row,
    pub origin: u32,
    pub start: u64,
    /// The first lane's word of `low`, less `origin`.
    pub leader: u32,
}

/// Consecutive lanes whose elements follow each other within one line.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    lane: u8,
    shift: u8,
    bytes: u8,
    offset: u64,
}

impl Checks {
    pub fn new(run: &Run<'_>, layout: Layout) -> Self {
        let warps = run.launch.threads().div_ceil(32) as usize;
        let (order, shared, shades, released) = (
            Order::new(layout, warps),
            SharedShadow::default(),
            Shades::default(),
            FxHashMap::default(),
        );
        Self { order, shared, shades, released, copies: Vec::new(), committed: Vec::new() }
    }

    pub fn start(&mut self, run: &Run<'_>, block: u64) {
        self.order.start(block);
        let size = |(index, extent)| {
            (
                index,
                if run.program.dynamic.as_ref() == Some(extent) {
                    run.launch.shared_bytes
                } else {
                    extent.bytes
                },
            )
        };
        self.shared.start(run.program.shared.variables().map(size));
        self.shades.clear();
        self.released.clear();
        self.copies.clear();
        self.committed.clear();
    }
}

impl Sink {
    #[inline(always)]
    fn take(&mut self, run: &check::Run, layout: &Layout, program: &Program, view: &View) {
        match self {
            Self::Now(shadow) => shadow.access(run, layout, program, view),
            Self::Later(trace) => trace.runs.push((*run, view.clone())),
            Self::Nowhere => {}
        }
    }

    /// Marks bytes of a line as initialised, and returns those that were not.
    #[inline(always)]
    fn initialize(&mut self, span: &Span, bits: Bits<'_>, line: u64, mask: u128) -> u128 {
        let missing = bits.missing(line, mask);
        match self {
            _ if missing == 0 => {}
            Self::Later(trace) if span.space == Space::Global => {
                bits.set(line, missing, true);
                trace.initialized.push((span.address, line, missing));
            }
            _ => bits.set(line, missing, false),
        }
        missing
    }
}

impl Span {
    /// `None` for memory that counts as initialised. The bits are valid for as long as `host` is.
    #[inline(always)]
    pub fn bits<'b>(&self) -> Option<Bits<'b>> {
        // SAFETY: they belong to the storage or allocation that the span was just made from, which
        // does not change during one operation.
        Some(Bits(unsafe { self.bits.as_ref()? }))
    }

    /// The index of the bit for a lane's byte.
    #[inline(always)]
    pub fn bit(&self, offset: u64, lane: usize) -> u64 {
        u64::from(self.first_bit) + offset + lane as u64 * u64::from(self.stride.unwrap_or(0))
    }

    pub const UNTRACKED: *const [AtomicU64] = std::ptr::slice_from_raw_parts(std::ptr::null(), 0);
}

impl<'r> Reached<'r> {
    const ZEROS: Row = Row([0; 32]);

    pub fn one(span: Span, lane: usize, address: u64) -> Self {
        Self {
            span,
            mask: 1 << lane,
            low: &Self::ZEROS,
            origin: 0,
            start: address - span.address,
            leader: 0,
        }
    }

    #[inline(always)]
    pub fn offset(&self, lane: usize) -> u64 {
        self.start + u64::from(self.low.0[lane].wrapping_sub(self.origin))
    }

    fn flags(&self) -> u64 {
        lanes(self.mask)
            .fold(0, |flags, lane| flags | check::flag(self.span.address + self.offset(lane)))
    }

    /// The lanes whose elements are not `step` bytes on for each lane after the first.
    #[inline(always)]
    fn misfits(&self, level: impl Level, step: u32) -> u32 {
        let origin =
            self.origin.wrapping_add(self.leader).wrapping_sub(step * first_lane(self.mask) as u32);
        level.misfits(self.low, Pattern::exactly(origin, step)) & self.mask
    }

    /// Cuts the access into pieces. Of many lanes that read one address, two are as many as are kept.
    #[inline(always)]
    fn cut(&self, level: impl Level, access: &Access, reads: bool, pieces: &mut Vec<Piece>) {
        pieces.clear();
        let (mut mask, shift) = (self.mask, access.bytes.ilog2());
        if !access.is_whole() {
            return { *self }.cut_used(access, mask, pieces);
        }
        let apart = self.span.space == Space::Local || mask & (mask - 1) == 0;
        let mut breaks = if apart { !0 } else { self.misfits(level, access.bytes.into()) };
        let mut offset = self.start + u64::from(self.leader);
        if breaks != 0 && !apart {
            if reads && self.misfits(level, 0) == 0 {
                mask = 1 << first_lane(mask) | 1 << mask.ilog2();
            }
            breaks = self.low.breaks(level, 1 << shift);
        }
        loop {
            let lane = first_lane(mask);
            let room = (LINE - self.span.bit(offset, lane) % LINE) as u32 >> shift;
            let count = ((mask & !breaks) >> lane | 1).trailing_ones().min(room);
            pieces.push(Piece {
                lane: lane as u8,
                shift: shift as u8,
                bytes: (count << shift) as u8,
                offset,
            });
            mask &= !(u32::MAX >> (32 - count) << lane);
            if mask == 0 {
                break;
            }
            offset = self.offset(first_lane(mask));
        }
    }

    /// For an access of which only some bytes count.
    #[cold]
    fn cut_used(&self, access: &Access, mask: u32, pieces: &mut Vec<Piece>) {
        let whole_words = (0..4).all(|word| matches!(access.used >> (4 * word) & 15, 0 | 15));
        let shift = if whole_words { 2 } else { 0 };
        for lane in lanes(mask) {
            let used = (0..16).step_by(1 << shift).filter(|byte| access.used >> byte & 1 == 1);
            pieces.extend(used.map(|byte| Piece {
                lane: lane as u8,
                shift,
                bytes: 1 << shift,
                offset: self.offset(lane) + byte,
            }));
        }
    }
}

impl Piece {
    /// Its line of the variable's bits, and its bytes in that.
    #[inline(always)]
    fn line(&self, span: &Span) -> (u64, u128) {
        let bit = span.bit(self.offset, self.lane.into());
        (bit / LINE, line_mask((bit % LINE) as u32, self.bytes.into()))
    }
}

impl Machine<'_> {
    /// The record of lane 0 for an access now.
    #[inline(always)]
    fn record(&self, checks: &Checks, layout: &Layout, pc: usize, writes: bool) -> Record {
        layout.record(self.block.index, 32 * self.warp.index, pc, writes, checks.order.time)
    }

    #[inline(always)]
    fn variable(&self, span: &Span) -> usize {
        self.run.program.shared.number(span.address as u32)
    }

    /// Looks for races with the pieces that have been cut.
    #[inline(always)]
    fn check_pieces(&mut self, level: impl Level, span: &Span, record: Record, changed: u32) {
        let (variable, Some(checks), Some(layout)) =
            (self.variable(span), self.block.checks.as_deref_mut(), &self.run.layout)
        else {
            return;
        };
        let (view, program, worker) =
            (checks.order.view(self.warp.index), self.run.program, &mut *self.worker);
        for &Piece { lane, shift, bytes, offset } in &worker.pieces {
            let run = check::Run {
                record: record + u64::from(lane),
                address: span.address + offset,
                bytes,
                shift,
                changed: changed >> lane,
            };
            match (span.space, &mut worker.sink) {
                (Space::Shared, _) => {
                    let detector =
                        &mut Detector { layout, program, view, races: &mut worker.log.races };
                    checks.shared.variable(variable).access(level, offset as usize, &run, detector);
                }
                (Space::Global, sink) => sink.take(&run, layout, program, view),
                _ => {}
            }
        }
    }

    /// Checks a warp's plain access to the 32 words of one line of global memory.
    #[inline(always)]
    fn check_line(&mut self, pc: usize, address: u64, writes: bool, changed: u32) {
        let (Some(checks), Some(layout)) = (self.block.checks.as_deref(), &self.run.layout) else {
            return;
        };
        let run = check::Run {
            record: self.record(checks, layout, pc, writes),
            address,
            bytes: LINE as u8,
            shift: 2,
            changed,
        };
        self.worker.sink.take(&run, layout, self.run.program, checks.order.view(self.warp.index));
    }

    /// Deals with the read of a whole line, unless some of it is not initialised.
    #[inline(always)]
    pub fn watch_line_read(&mut self, pc: usize, span: &Span, offset: u64) -> bool {
        let initialized =
            span.bits().is_none_or(|bits| bits.missing(span.bit(offset, 0) / LINE, !0) == 0);
        if initialized {
            self.check_line(pc, span.address + offset, false, 0);
        }
        initialized
    }

    #[inline(always)]
    pub fn before_line_write(&mut self, span: &Span, offset: u64) {
        if let Sink::Later(trace) = &mut self.worker.sink {
            // SAFETY: the line lies in the span, whose allocation outlives the launch.
            unsafe {
                trace.save(std::iter::once((span.host.wrapping_add(offset as usize), LINE as u8)))
            };
        }
    }

    #[inline(always)]
    pub fn after_line_write(&mut self, pc: usize, span: &Span, offset: u64, changed: u32) {
        self.check_line(pc, span.address + offset, true, changed);
        if let Some(bits) = span.bits() {
            self.worker.sink.initialize(span, bits, span.bit(offset, 0) / LINE, !0);
        }
    }

    /// Deals with the commonest read of shared memory, if it is one: of a variable that is all initialised, and
    /// has not been written since the last barrier.
    #[inline(always)]
    pub fn list_read(&mut self, pc: usize, access: &Access, reached: &Reached<'_>) -> bool {
        if reached.span.space != Space::Shared || access.polls || !access.is_whole() {
            return false;
        }
        let (variable, Some(checks), Some(layout)) =
            (self.variable(&reached.span), &mut self.block.checks, &self.run.layout)
        else {
            return false;
        };
        let record =
            layout.record(self.block.index, 32 * self.warp.index, pc, false, checks.order.time);
        let (variable, origin) =
            (checks.shared.variable(variable), reached.origin.wrapping_sub(reached.start as u32));
        variable.undefined == 0
            && variable.defer(record, reached.mask, reached.low, origin, access.bytes.ilog2() as u8)
    }

    /// Checks a read for races, and says whether any of its bytes is not initialised.
    #[inline(always)]
    pub fn watch_read(
        &mut self,
        level: impl Level,
        here: Group,
        access: &Access,
        reached: &Reached<'_>,
    ) -> bool {
        let span = &reached.span;
        if matches!(span.space, Space::Const | Space::Param) {
            return false;
        }
        if access.polls {
            self.observe(access, &{ *reached });
        }
        let (Some(checks), Some(layout)) = (self.block.checks.as_deref(), &self.run.layout) else {
            return false;
        };
        let (record, variable, mut listed) =
            (self.record(checks, layout, here.pc, false), self.variable(span), false);
        if let (Space::Shared, Some(checks)) = (span.space, &mut self.block.checks) {
            let variable = checks.shared.variable(variable);
            let origin = reached.origin.wrapping_sub(reached.start as u32);
            listed = access.is_whole()
                && variable.defer(
                    record,
                    reached.mask,
                    reached.low,
                    origin,
                    access.bytes.ilog2() as u8,
                );
        }
        reached.cut(level, access, true, &mut self.worker.pieces);
        if !listed {
            self.check_pieces(level, span, record, 0);
        }
        let Some(bits) = span.bits() else { return false };
        let mut missing = false;
        for piece in &self.worker.pieces {
            let (line, mask) = piece.line(span);
            missing |= bits.missing(line, mask) != 0;
        }
        missing
    }

    #[inline(always)]
    pub fn watch_load(
        &mut self,
        level: impl Level,
        here: Group,
        access: &Access,
        reached: &Reached<'_>,
    ) {
        if self.watch_read(level, here, access, reached) {
            self.load_poison(here, access, &{ *reached });
        }
    }

    /// Comes before the bytes change.
    #[inline(always)]
    pub fn before_write(&mut self, level: impl Level, access: &Access, reached: &Reached<'_>) {
        let worker = &mut *self.worker;
        reached.cut(level, access, false, &mut worker.pieces);
        if let (Space::Global, Sink::Later(trace)) = (reached.span.space, &mut worker.sink) {
            let places = worker
                .pieces
                .iter()
                .map(|piece| (reached.span.host.wrapping_add(piece.offset as usize), piece.bytes));
            // SAFETY: each piece lies in the span, whose allocation outlives the launch.
            unsafe { trace.save(places) };
        }
    }

    /// Checks the write that `before_write` was told of, and marks its bytes as initialised.
    #[inline(always)]
    pub fn after_write(
        &mut self,
        level: impl Level,
        here: Group,
        access: &Access,
        reached: &Reached<'_>,
        changed: u32,
    ) {
        let (Some(checks), Some(layout)) = (self.block.checks.as_deref(), &self.run.layout) else {
            return;
        };
        self.check_pieces(
            level,
            &reached.span,
            self.record(checks, layout, here.pc, true),
            changed,
        );
        self.mark_written(&reached.span);
        if access.strength != Strength::Weak || self.warp.may_signal > 0 {
            self.publish(access, &{ *reached });
        }
        if self.warp.poison.any() {
            self.store_poison(here, access, &{ *reached });
        }
    }

    #[inline(always)]
    fn mark_written(&mut self, span: &Span) {
        let Some(bits) = span.bits() else { return };
        let (worker, mut count) = (&mut *self.worker, 0);
        for (line, mask) in worker.pieces.iter().map(|piece| piece.line(span)) {
            count += worker.sink.initialize(span, bits, line, mask).count_ones();
        }
        self.count_undefined(span, -(count as i32));
    }

    #[inline(always)]
    pub fn count_undefined(&mut self, span: &Span, change: i32) {
        if let (variable, Space::Shared, Some(checks)) =
            (self.variable(span), span.space, &mut self.block.checks)
        {
            let undefined = &mut checks.shared.variable(variable).undefined;
            *undefined = undefined.wrapping_add_signed(change);
        }
    }

    /// One lane's read-modify-write, which is only a read if its comparison failed.
    pub fn watch_atomic(
        &mut self,
        here: Group,
        access: &Access,
        reached: &Reached<'_>,
        wrote: bool,
    ) {
        self.observe(access, reached);
        let (Some(checks), Some(layout)) = (self.block.checks.as_deref(), &self.run.layout) else {
            return;
        };
        let record = self.record(checks, layout, here.pc, wrote);
        reached.cut(Portable, access, false, &mut self.worker.pieces);
        self.check_pieces(Portable, &reached.span, record, !0);
        if wrote {
            self.publish(access, reached);
        }
    }

    #[inline(never)]
    fn observe(&mut self, access: &Access, reached: &Reached<'_>) {
        let Some(Checks { order, released, .. }) = self.block.checks.as_deref_mut() else { return };
        if access.steers {
            order.steer(reached.flags());
        }
        let table =
            if reached.span.space == Space::Shared { &*released } else { &self.worker.released };
        for lane in lanes(if table.is_empty() { 0 } else { reached.mask }) {
            // A flag may be written and read at different widths.
            let address = reached.span.address + reached.offset(lane);
            let words = (address & !3..address + u64::from(access.bytes))
                .step_by(4)
                .filter(|&word| word != address);
            for released in words.chain([address]).filter_map(|address| table.get(&address)) {
                order.observe(self.warp.index, released, access.scope, access.acquire);
            }
        }
    }

    /// Many programs set a flag or free a lock with a plain store, so the first few after a fence
    /// publish too. The store itself can still be reported.
    #[inline(never)]
    fn publish(&mut self, access: &Access, reached: &Reached<'_>) {
        let Some(Checks { order, released, .. }) = self.block.checks.as_deref_mut() else { return };
        let table = match reached.span.space {
            Space::Shared => released,
            Space::Global if self.run.program.communicates => &mut self.worker.released,
            _ => return,
        };
        if access.strength == Strength::Weak {
            self.warp.may_signal -= 1;
        } else if self.run.program.steers {
            let signals = order.signal(reached.flags());
            if let (Space::Global, Sink::Now(shadow)) = (reached.span.space, &mut self.worker.sink)
            {
                shadow.signal(self.block.index, signals);
            }
        }
        for lane in
            lanes(reached.mask & if access.release { !0 } else { order.fenced(self.warp.index) })
        {
            let released = table.entry(reached.span.address + reached.offset(lane)).or_default();
            order.publish(self.warp.index, lane, released, access.scope, access.release);
        }
    }

    pub fn fence(&mut self, mask: u32, scope: Scope) {
        if let Some(checks) = &mut self.block.checks {
            checks.order.fence(self.warp.index, mask, scope);
            self.warp.may_signal = 2;
        }
    }

    /// One lane's `cp.async` writes at some time before that lane waits for it.
    pub fn watch_copy(
        &mut self,
        here: Group,
        access: &Access,
        reached: &Reached<'_>,
        changed: bool,
    ) {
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
