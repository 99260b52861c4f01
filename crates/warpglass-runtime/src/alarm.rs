//! How a kernel tells the host of bad data, such as an index out of range, without stopping the
//! device and without making anyone wait.
//!
//! An alarm is a few words of pinned memory. Every wait looks at the device's alarms, and turns one
//! that is raised into an error if the stream that was waited for is the one that used the alarm, or
//! is ordered after it. So a thread is not handed the error of another thread's unrelated stream.

use std::fmt;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::backend::{Place, Space};
use crate::context::{Context, Kind, Resource, State};
use crate::memory::{Region, host_is_full};
use crate::order::{Access, Stamp, StreamId};
use crate::{Error, Result, Stream};

const BYTES: usize = 8 * Alarm::WORDS;
/// Alarms are cut from pages of this size, which a device keeps for as long as it lives.
const PAGE: usize = 4096;

/// Memory through which kernels report an error that leaves the device usable.
///
/// Pass `&alarm` for an `unsigned long long*`, which points to [`WORDS`](Self::WORDS) words. To
/// raise it, one thread finds the first word zero, fills in the others, calls
/// `__threadfence_system()`, and makes the first word non-zero with a volatile store.
///
/// The error then comes once, from the next call that waits for the stream which ran the kernel or
/// for one that is ordered after it. That holds even if the alarm has been dropped.
pub struct Alarm {
    resource: Arc<Resource>,
    address: u64,
}

#[derive(Default)]
pub(crate) struct Alarms {
    watched: Vec<Watched>,
    spare: Vec<u64>,
}

struct Watched {
    slot: usize,
    address: u64,
    explain: fn(&[u64; Alarm::WORDS]) -> Error,
    /// Where its stream had got to when it was made. Waits for that much are not waits for it.
    made: Option<Stamp>,
    dropped: bool,
}

impl Alarm {
    /// The 64-bit words in an alarm.
    pub const WORDS: usize = 8;

    pub(crate) fn region(&self) -> Region<'_> {
        let place = Place { space: Space::Pinned, address: self.address };
        Region { resource: &self.resource, place, bytes: BYTES }
    }
}

impl Stream {
    /// An alarm for this stream's kernels. `explain` makes the error from the words that they left.
    ///
    /// # Errors
    /// If the host has no memory to pin.
    pub fn alarm(&self, explain: fn(&[u64; Alarm::WORDS]) -> Error) -> Result<Alarm> {
        let context = self.context();
        let mut state = context.state();
        state.reclaim_alarms();
        let address = match state.alarms.spare.pop() {
            Some(address) => address,
            None => {
                let page = context.backend.allocate(Space::Pinned, PAGE)?;
                let page = page.ok_or_else(|| host_is_full(PAGE))?;
                // SAFETY: the page is new, and the host reaches pinned memory at its address.
                unsafe { ptr::with_exposed_provenance_mut::<u8>(page as _).write_bytes(0, PAGE) };
                state.alarms.spare.extend((page..page + PAGE as u64).step_by(BYTES).skip(1));
                page
            }
        };
        let (slot, made) = (state.add_record(None), self.id().map(|id| state.clocks.latest(id)));
        state.alarms.watched.push(Watched { slot, address, explain, made, dropped: false });
        let resource = Arc::new(Resource { context: context.clone(), slot, kind: Kind::Alarm });
        Ok(Alarm { resource, address })
    }

    /// Reports an [`Alarm`] that its work has raised so far. It neither blocks nor calls the driver,
    /// and is for code that waits by its own means: every call that waits does this too.
    ///
    /// # Errors
    /// The alarm's.
    pub fn check_alarms(&self) -> Result<()> {
        self.id().map_or(Ok(()), |id| self.context().check_alarms(id))
    }
}

impl Watched {
    fn words(&self) -> &[AtomicU64; Alarm::WORDS] {
        // SAFETY: the words are aligned, live as long as the device, and are only used atomically.
        unsafe { &*ptr::with_exposed_provenance(self.address as usize) }
    }

    fn is_raised(&self) -> bool {
        self.words()[0].load(Ordering::Acquire) != 0
    }
}

impl State {
    pub fn drop_alarm(&mut self, slot: usize) {
        let alarms = self.alarms.watched.iter_mut();
        alarms.filter(|alarm| alarm.slot == slot).for_each(|alarm| alarm.dropped = true);
    }

    /// Takes back the dropped alarms that nothing can raise any more.
    fn reclaim_alarms(&mut self) {
        let mut watched = std::mem::take(&mut self.alarms.watched);
        watched.retain(|alarm| {
            let is_over = (self.records[alarm.slot].history.conflicts(Access::Write))
                .all(|stamp| self.clocks.is_finished(stamp));
            let is_free = alarm.dropped && is_over && !alarm.is_raised();
            if is_free {
                self.remove_record(alarm.slot);
                self.alarms.spare.push(alarm.address);
            }
            !is_free
        });
        self.alarms.watched = watched;
    }
}

impl Context {
    /// The error of an alarm that concerns whoever has waited for `stream`.
    pub fn check_alarms(&self, stream: StreamId) -> Result<()> {
        let state = self.state();
        let concerns = |alarm: &&Watched| {
            state.records[alarm.slot].history.conflicts(Access::Read).any(|used| {
                let made = alarm.made.filter(|made| made.stream == used.stream);
                state.clocks.may_follow(stream, made.unwrap_or(Stamp { count: 0, ..used }))
            })
        };
        let mut raised = state.alarms.watched.iter().filter(|alarm| alarm.is_raised());
        let Some(alarm) = raised.find(concerns) else { return Ok(()) };
        let words = alarm.words().each_ref().map(|word| word.load(Ordering::Acquire));
        alarm.words()[0].store(0, Ordering::Release);
        let explain = alarm.explain;
        drop(state);
        Err(explain(&words))
    }
}

impl fmt::Debug for Alarm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Alarm at {:#x} on {}", self.address, self.resource.context.info.id())
    }
}
