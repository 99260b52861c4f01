//! Tells the observer how far a long kernel has got.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use crate::{Kernel, Observer};

/// A kernel is long once it has run for this many milliseconds.
const LONG: u64 = 1000;
const INTERVAL: u64 = 200;

pub(super) struct Progress<'a> {
    observer: &'a dyn Observer,
    kernel: &'a Kernel,
    blocks: u64,
    start: Instant,
    /// When to speak next, in milliseconds from the start.
    due: AtomicU64,
}

impl<'a> Progress<'a> {
    pub fn new(observer: &'a dyn Observer, kernel: &'a Kernel, blocks: u64) -> Self {
        Self { observer, kernel, blocks, start: Instant::now(), due: AtomicU64::new(LONG) }
    }

    pub fn update(&self, finished: u64) {
        let now = self.start.elapsed().as_millis() as u64;
        let postpone = |due| (now >= due).then_some(now + INTERVAL);
        if self.due.fetch_update(Relaxed, Relaxed, postpone).is_ok() {
            let finished = finished.min(self.blocks - 1);
            self.observer.progress(&self.kernel.display_name(), finished, self.blocks);
        }
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        if *self.due.get_mut() != LONG {
            self.observer.progress(&self.kernel.display_name(), self.blocks, self.blocks);
        }
    }
}
