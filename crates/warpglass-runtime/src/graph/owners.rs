//! Keeping a replay from coming between the launches of another thread's operation. An object that holds a
//! lock while it queues those, as a table does, has each graph that uses it take the lock too.

use std::sync::{PoisonError, RwLock, Weak};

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
        holding(&self.0, submit)
    }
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
