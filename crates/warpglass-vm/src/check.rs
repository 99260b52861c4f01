//! Finds data races under the PTX memory model, and keeps track of what is initialised.
//!
//! Nothing here executes anything: the executor tells it of a warp's accesses, barriers and fences.
//!
//! Every access leaves a [`Record`] of eight bytes: its thread, its operation, and its block's time,
//! which moves on at each synchronisation. A byte keeps its last plain write and two other accesses.
//! A new access is compared with those, and races with one if `rules` says that the two conflict and
//! its thread's [`View`] does not include it. A view is two numbers as long as a kernel uses only
//! barriers. Fences and named barriers add [`Clock`]s, which threads share rather than copy, so
//! there is never a vector clock for each byte.
//!
//! The guarantee: a race that is reported is one between two accesses of this run. As only two
//! reads of a byte are kept, one with a third reader can be missed.

mod arena;
mod cells;
mod clock;
mod defined;
mod global;
mod order;
mod record;
mod rules;
mod shared;

pub(crate) use clock::Clock;
pub(crate) use defined::{Bits, Origins, Shade, Shades, line_mask};
pub(crate) use global::GlobalShadow;
pub(crate) use order::{Order, Released, Signals, View, flag};
pub(crate) use record::{Horizon, Layout, Record};
pub(crate) use rules::{Detector, Race, Races, Verdict};
pub(crate) use shared::{Lanes, Listed, SharedShadow};

/// The bytes that shadows deal with at once.
pub(crate) const LINE: u64 = 128;

/// The end of an asynchronous copy's access to `bytes` bytes from `start` on.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Landing {
    pub start: u64,
    pub bytes: u64,
    pub in_flight: Record,
    pub landed: Record,
}

/// Accesses by consecutive lanes to consecutive elements, all within one line.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Run {
    /// The first lane's; each later lane's is one more.
    pub record: Record,
    /// Generic.
    pub address: u64,
    pub bytes: u8,
    /// Each lane has `1 << shift` of the bytes.
    pub shift: u8,
    /// Whether it is a write that is neither atomic nor volatile.
    pub overwrites: bool,
    /// A bit for each lane, from the first, that writes a value other than the one that is there.
    pub changed: u32,
}

impl Run {
    /// The same again by the next lanes, for a run that fills its line.
    #[inline(always)]
    pub fn next_line(self) -> Self {
        Self { record: self.record + (LINE >> self.shift), address: self.address + LINE, ..self }
    }
}
