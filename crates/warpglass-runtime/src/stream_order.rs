//! Enforcing stream order: deciding which stream must wait for which.
//!
//! Each stream counts its submissions, and knows how far into each other stream it has waited. Each
//! resource holds a stamp (stream, count) for its last write, and one for each stream that has read
//! it since. A read follows the write; a write follows the write and the reads. A stamp that is on
//! the same stream, already waited for, or known to the host to be finished costs nothing.
//!
//! The guarantee: of two submissions that use one resource, one of them to write, the later starts
//! after the earlier has finished. This module only decides; it calls no driver.

use std::collections::BTreeMap;

use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct StreamId(pub usize);

/// A stream's submission number `count`, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub stream: StreamId,
    pub count: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    Read,
    Write,
}

/// The unfinished uses of one resource.
#[derive(Debug, Default)]
pub(crate) struct History {
    write: Option<Stamp>,
    /// In order of their streams.
    reads: SmallVec<[Stamp; 4]>,
    /// Whether the last write was to an earlier buffer in the same memory.
    pub is_inherited: bool,
}

impl History {
    /// Whether no other stream is involved: the usual case, which needs no more thought.
    #[inline]
    pub fn is_only_on(&self, stream: StreamId) -> bool {
        self.write.is_none_or(|write| write.stream == stream)
            && self.reads.iter().all(|read| read.stream == stream)
    }

    /// The work that gave it its contents.
    pub fn source(&self) -> Option<Stamp> {
        self.write.filter(|_| !self.is_inherited)
    }

    /// What a new use must come after.
    #[inline]
    pub fn conflicts(&self, access: Access) -> impl Iterator<Item = Stamp> {
        let reads = if access == Access::Write { &self.reads[..] } else { &[] };
        self.write.into_iter().chain(reads.iter().copied())
    }

    /// Notes a use that has been ordered after its conflicts.
    #[inline]
    pub fn add(&mut self, stamp: Stamp, access: Access) {
        if access == Access::Write {
            (self.write, self.is_inherited) = (Some(stamp), false);
            self.reads.clear();
            return;
        }
        match self.reads.binary_search_by_key(&stamp.stream, |read| read.stream) {
            Ok(at) => self.reads[at] = stamp,
            Err(at) => self.reads.insert(at, stamp),
        }
    }
}

#[derive(Debug, Default)]
struct Clock {
    submitted: u64,
    finished: u64,
    /// How far into each other stream it has waited. Missing entries are 0.
    waited: BTreeMap<StreamId, u64>,
    /// How far into each other stream is the work whose results it has used, whether or not it had to wait for them.
    sources: BTreeMap<StreamId, Source>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Source {
    count: u64,
    /// The first of its own submissions that depends on so much.
    since: u64,
}

/// The progress of every stream of a device.
#[derive(Debug, Default)]
pub(crate) struct Clocks(Vec<Clock>);

impl Clocks {
    pub fn add_stream(&mut self) -> StreamId {
        self.0.push(Clock::default());
        StreamId(self.0.len() - 1)
    }

    /// The last submission to a stream.
    pub fn latest(&self, stream: StreamId) -> Stamp {
        Stamp { stream, count: self.0[stream.0].submitted }
    }

    #[inline]
    pub fn submit(&mut self, stream: StreamId) -> Stamp {
        self.0[stream.0].submitted += 1;
        self.latest(stream)
    }

    pub fn is_finished(&self, stamp: Stamp) -> bool {
        stamp.count <= self.0[stamp.stream.0].finished
    }

    /// Whether all that `stream` is given from now on comes after `stamp`.
    #[inline]
    pub fn follows(&self, stream: StreamId, stamp: Stamp) -> bool {
        let waited = || self.0[stream.0].waited.get(&stamp.stream).copied().unwrap_or(0);
        stamp.stream == stream || stamp.count <= waited() || self.is_finished(stamp)
    }

    /// Notes that what `stream` does from now on depends on the results of the work up to `source`, and
    /// on what that is known to depend on.
    pub fn note_source(&mut self, stream: StreamId, source: Stamp) {
        let Ok([own, other]) = self.0.get_disjoint_mut([stream.0, source.stream.0]) else { return };
        let inherited = other.sources.iter().filter(|(_, it)| it.since <= source.count);
        let inherited = inherited.map(|(&id, it)| (id, it.count));
        for (id, count) in inherited.chain([(source.stream, source.count)]) {
            let known = own.sources.entry(id).or_default();
            if count > known.count {
                *known = Source { count, since: own.submitted + 1 };
            }
        }
    }

    /// Whether `stream` uses the results of work that came after `stamp` on that stream.
    pub fn depends_on_later(&self, stream: StreamId, stamp: Stamp) -> bool {
        self.0[stream.0].sources.get(&stamp.stream).is_some_and(|it| it.count > stamp.count)
    }

    /// For a stream that gets a new owner.
    pub fn forget_sources(&mut self, stream: StreamId) {
        self.0[stream.0].sources.clear();
    }

    /// Notes that `stream` has been made to wait for `stamp`.
    pub fn note_wait(&mut self, stream: StreamId, stamp: Stamp) {
        let waited = self.0[stream.0].waited.entry(stamp.stream).or_default();
        *waited = stamp.count.max(*waited);
    }

    /// Notes that the host has seen `stamp` finish.
    pub fn note_finished(&mut self, stamp: Stamp) {
        let finished = &mut self.0[stamp.stream.0].finished;
        *finished = stamp.count.max(*finished);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        /// Against a model that keeps, as bits, the whole set of submissions before each stream.
        #[test]
        fn conflicting_uses_are_ordered_and_only_they_cause_waits(
            steps in prop::collection::vec((0..4usize, 0..3usize, 0..5u8), 0..64),
        ) {
            let mut clocks = Clocks::default();
            let streams = [(); 4].map(|()| clocks.add_stream());
            let mut histories: [History; 3] = Default::default();
            let (mut before, mut before_host) = ([0u64; 4], 0u64);
            let mut uses: Vec<(usize, Access)> = Vec::new();
            for (stream, resource, action) in steps {
                let id = streams[stream];
                if action == 4 {
                    clocks.note_finished(clocks.latest(id));
                    before_host |= before[stream];
                    continue;
                }
                let access = if action == 0 { Access::Write } else { Access::Read };
                let conflicts = |&(other, how): &(usize, Access)| {
                    other == resource && access.max(how) == Access::Write
                };
                for stamp in histories[resource].conflicts(access) {
                    if !clocks.follows(id, stamp) {
                        prop_assert!(uses.iter().any(conflicts));
                        clocks.note_wait(id, clocks.latest(stamp.stream));
                        before[stream] |= before[stamp.stream.0];
                    }
                }
                before[stream] |= before_host;
                for (earlier, used) in uses.iter().enumerate() {
                    prop_assert!(!conflicts(used) || before[stream] >> earlier & 1 == 1);
                }
                before[stream] |= 1 << uses.len();
                uses.push((resource, access));
                histories[resource].add(clocks.submit(id), access);
            }
        }
    }
}
