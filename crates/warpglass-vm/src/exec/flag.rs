//! Tells the checks of fences, and of the strong accesses through which they order other threads.

use warpglass_ptx::Space;

use super::interpret::Machine;
use super::reached::Reached;
use super::watch::Checks;
use super::watch::Sink;
use crate::lower::{Access, Scope, Strength};
use crate::simd::lanes;

impl Machine<'_> {
    #[inline(never)]
    pub fn observe(&mut self, access: &Access, reached: &Reached<'_>) {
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
    pub fn publish(&mut self, access: &Access, reached: &Reached<'_>) {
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
}
