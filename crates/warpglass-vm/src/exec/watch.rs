//! Tells the checks of accesses that have been found to be in bounds.

use std::sync::atomic::AtomicU64;

use rustc_hash::FxHashMap;
use warpglass_ptx::Space;

use super::Run;
use super::flight::Flights;
use super::interpret::Machine;
use super::reached::{Piece, Reached};
use super::space::Span;
use super::trace::Trace;
use super::warp::Group;
use crate::check::{
    self, Bits, Detector, GlobalShadow, Landing, Lanes, Layout, Listed, Order, Record, Released,
    Shades, SharedShadow, View,
};
use crate::lower::{Access, Program, Strength};
use crate::simd::Level;

/// What the checks know of one block.
pub(super) struct Checks {
    pub order: Order,
    pub shared: SharedShadow,
    /// For shared and local memory.
    pub shades: Shades,
    pub released: FxHashMap<u64, Released>,
    pub flights: Box<Flights>,
}

impl Checks {
    pub fn new(run: &Run<'_>, layout: Layout) -> Self {
        let warps = run.launch.threads().div_ceil(32) as usize;
        let mut shared = SharedShadow::default();
        shared.keeps_writes = run.program.copies_from_shared;
        let (shades, released, flights) = Default::default();
        Self { order: Order::new(layout, warps), shared, shades, released, flights }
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
        self.flights.clear();
    }
}

/// Where a worker's accesses to global memory go.
pub(super) enum Sink {
    Nowhere,
    Now(Box<GlobalShadow>),
    Later(Box<Trace>),
}

impl Sink {
    #[inline(always)]
    pub fn take(&mut self, run: &check::Run, layout: &Layout, program: &Program, view: &View) {
        match self {
            Self::Now(shadow) => shadow.access(run, layout, program, view),
            Self::Later(trace) => trace.list(run, layout, view),
            Self::Nowhere => {}
        }
    }

    pub fn land(&mut self, landing: Landing) {
        match self {
            Self::Now(shadow) => shadow.land(&landing),
            Self::Later(trace) => trace.land(landing),
            Self::Nowhere => {}
        }
    }

    /// Whether there is no use in going on.
    #[inline(always)]
    pub fn gives_up(&self) -> bool {
        match self {
            Self::Now(shadow) => shadow.shortage.is_some(),
            Self::Later(trace) => trace.gives_up(),
            Self::Nowhere => false,
        }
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

impl Machine<'_> {
    /// The record of lane 0 for an access now.
    #[inline(always)]
    pub fn record(&self, checks: &Checks, layout: &Layout, pc: usize, writes: bool) -> Record {
        layout.record(self.block.index, 32 * self.warp.index, pc, writes, checks.order.time)
    }

    #[inline(always)]
    pub fn variable(&self, span: &Span) -> usize {
        self.run.program.shared.number(span.address as u32)
    }

    /// Looks for races with the pieces that have been cut.
    #[inline(always)]
    pub fn check_pieces(&mut self, level: impl Level, span: &Span, record: Record, changed: u32) {
        let (variable, Some(checks), Some(layout)) =
            (self.variable(span), self.block.checks.as_deref_mut(), &self.run.layout)
        else {
            return;
        };
        let (view, program, worker) =
            (checks.order.view(self.warp.index), self.run.program, &mut *self.worker);
        let (pieces, overwrites) = (&worker.pieces[..], program.overwrites(layout, record));
        let run = |&Piece { lane, shift, bytes, offset }: &Piece| check::Run {
            record: record + u64::from(lane),
            address: span.address + offset,
            bytes,
            shift,
            overwrites,
            changed: changed >> lane,
        };
        match (span.space, pieces) {
            (Space::Shared, [first, ..]) => {
                let detector =
                    &mut Detector { layout, program, view, races: &mut worker.log.races };
                let mut cells = checks.shared.variable(variable).settle(
                    level,
                    first.shift.min(4),
                    layout.writes(record),
                    detector,
                );
                for piece in pieces {
                    cells.access(piece.offset as usize, &run(piece), detector);
                }
            }
            (Space::Global, _) => {
                if let (Sink::Now(shadow), 8..) = (&mut worker.sink, pieces.len()) {
                    shadow.prefetch(pieces.iter().map(|piece| span.address + piece.offset));
                }
                for piece in pieces {
                    worker.sink.take(&run(piece), layout, program, view);
                }
            }
            _ => {}
        }
    }

    /// The bits of a span, unless all of it is known to be initialised.
    #[inline(always)]
    fn doubtful_bits<'b>(&mut self, span: &Span) -> Option<Bits<'b>> {
        match (self.variable(span), span.space, &mut self.block.checks) {
            (variable, Space::Shared, Some(checks)) => {
                span.bits().filter(|_| checks.shared.variable(variable).undefined != 0)
            }
            _ => span.bits(),
        }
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
            (self.record(checks, layout, here.pc, false), self.variable(span), access.witnessed);
        if let (Space::Shared, false, Some(checks)) = (span.space, listed, &mut self.block.checks) {
            let lanes = Lanes::Scattered(reached.origin.wrapping_sub(reached.start as u32));
            let read =
                Listed { record, mask: reached.mask, shift: access.bytes.ilog2() as u8, lanes };
            listed = access.is_whole() && checks.shared.variable(variable).defer(read, reached.low);
        }
        if (listed || span.space == Space::Local) && access.is_whole() {
            return !reached.is_initialized(access.bytes);
        }
        reached.cut(level, access, true, &mut self.worker.pieces);
        if !listed {
            self.check_pieces(level, span, record, 0);
        }
        let Some(bits) = self.doubtful_bits(span) else { return false };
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
        reached.cut(level, access, false, &mut self.worker.pieces);
        self.save_pieces(&reached.span);
    }

    /// Lets a wave take back a write to the pieces that have been cut.
    #[inline(always)]
    pub fn save_pieces(&mut self, span: &Span) {
        let worker = &mut *self.worker;
        if let (Space::Global, Sink::Later(trace)) = (span.space, &mut worker.sink) {
            for piece in &worker.pieces {
                trace.saved.secure(&trace.claims, span, piece.offset, false);
            }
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
    pub fn mark_written(&mut self, span: &Span) {
        let Some(bits) = self.doubtful_bits(span) else { return };
        let contended = matches!((span.space, &self.worker.sink), (Space::Global, Sink::Later(_)));
        let mut count = 0;
        for (line, mask) in self.worker.pieces.iter().map(|piece| piece.line(span)) {
            if let missing @ 1.. = bits.missing(line, mask) {
                bits.set(line, missing, contended);
                count += missing.count_ones();
            }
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

    /// A read-modify-write, which is only a read in the lanes whose comparison failed.
    #[inline(always)]
    pub fn watch_atomic(
        &mut self,
        level: impl Level,
        here: Group,
        access: &Access,
        reached: &Reached<'_>,
        wrote: u32,
    ) {
        self.observe(access, reached);
        for (mask, writes) in [(wrote, true), (reached.mask & !wrote, false)] {
            if let (1.., Some(checks), Some(layout)) =
                (mask, self.block.checks.as_deref(), &self.run.layout)
            {
                let (record, reached) =
                    (self.record(checks, layout, here.pc, writes), Reached { mask, ..*reached });
                reached.cut(level, access, true, &mut self.worker.pieces);
                self.check_pieces(level, &reached.span, record, !0);
                if writes {
                    self.publish(access, &reached);
                }
            }
        }
    }
}
