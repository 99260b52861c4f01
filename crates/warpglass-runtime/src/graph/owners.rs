//! Keeping a replay from coming between the launches of another thread's operation. A graph borrows
//! nothing, so the borrows of that operation do not keep it out.
//!
//! An algorithm holds off all replays for the moment that it takes to queue its launches. An object with a
//! lock of its own, such as a table, has each graph that uses it take that lock first.

use std::sync::{PoisonError, RwLock, RwLockReadGuard, Weak};

use crate::Stream;

pub type Lock = Weak<RwLock<dyn Send + Sync>>;

/// In the order of their addresses, so that two replays cannot wait for each other.
#[derive(Default)]
pub struct Locks(Vec<Lock>);

impl Locks {
    fn add(&mut self, lock: Lock) {
        let address = |lock: &Lock| lock.as_ptr().addr();
        if let Err(place) = self.0.binary_search_by_key(&address(&lock), address) {
            self.0.insert(place, lock);
        }
    }

    /// Runs `submit`, which gives a graph's work to `stream`. A capture takes the locks over instead.
    pub fn around<R>(&self, stream: &Stream, submit: impl FnOnce() -> R) -> R {
        if stream.is_capturing() {
            self.0.iter().for_each(|lock| stream.lock_during_replays(lock.clone()));
            return submit();
        }
        holding(&self.0, || {
            let _alone = stream.context().replays.write().unwrap_or_else(PoisonError::into_inner);
            submit()
        })
    }
}

/// While the result lives, no graph is replayed on the stream's device. A thread may hold only one.
pub fn hold_replays(stream: &Stream) -> RwLockReadGuard<'_, ()> {
    stream.context().replays.read().unwrap_or_else(PoisonError::into_inner)
}

fn holding<R>(locks: &[Lock], work: impl FnOnce() -> R) -> R {
    let Some((first, rest)) = locks.split_first() else { return work() };
    let lock = first.upgrade();
    let _guard = lock.as_ref().map(|lock| lock.write().unwrap_or_else(PoisonError::into_inner));
    holding(rest, work)
}

impl Stream {
    /// If it is capturing a graph, has each replay of that hold `lock` while it is submitted.
    #[doc(hidden)]
    pub fn lock_during_replays(&self, lock: Lock) {
        self.change_recording(|recording| recording.locks.add(lock));
    }
}
