//! What goes into an operation, and what comes out.

use std::fmt;

use super::Key;
use crate::algo::{Number, scratch};
use crate::{Args, Buffer, PinnedBuffer, Result, Slice, SliceMut, Stream};

/// The keys of an operation that writes, with whatever else goes with them. A buffer or a slice of
/// keys serves as a plain one.
#[must_use]
pub struct Batch<'a, K, V> {
    pub(super) keys: Slice<'a, K>,
    pub(super) scores: Option<Slice<'a, u64>>,
    pub(super) expected: Option<Slice<'a, u8>>,
    pub(super) found: Option<SliceMut<'a, u8>>,
    pub(super) displaced: Option<&'a mut Displaced<K, V>>,
}

impl<'a, K: Key, V> Batch<'a, K, V> {
    /// Just these keys.
    pub fn new(keys: impl Into<Slice<'a, K>>) -> Self {
        Self { keys: keys.into(), scores: None, expected: None, found: None, displaced: None }
    }

    /// A score for each key. [`Custom`](super::Eviction::Custom) needs them, the LFU kinds add them in
    /// place of 1, and the LRU kinds refuse them.
    pub fn scores(self, scores: impl Into<Slice<'a, u64>>) -> Self {
        Self { scores: Some(scores.into()), ..self }
    }

    /// Writes a key only if it is present and its flag is not zero, or absent and its flag is zero.
    /// With the flags of an earlier look-up, that keeps a change to a row that has since been evicted
    /// from being taken for a new row. Of equal keys, the last one's flag counts.
    pub fn only_if_found(self, flags: impl Into<Slice<'a, u8>>) -> Self {
        Self { expected: Some(flags.into()), ..self }
    }

    /// Sets each flag to whether its key was present before the batch.
    pub fn found(self, flags: impl Into<SliceMut<'a, u8>>) -> Self {
        Self { found: Some(flags.into()), ..self }
    }

    /// Lists every key that the batch evicts or that is refused. Each list needs room for as many as
    /// the batch has.
    pub fn displaced(self, lists: &'a mut Displaced<K, V>) -> Self {
        Self { displaced: Some(lists), ..self }
    }
}

macro_rules! plain_batches {
    ($($keys:ty),*) => {$(
        impl<'a, K: Key, V> From<$keys> for Batch<'a, K, V> {
            fn from(keys: $keys) -> Self {
                Self::new(keys)
            }
        }
    )*};
}

plain_batches!(Slice<'a, K>, &'a Buffer<K>, &'a PinnedBuffer<K>);

/// What an insertion has left out of the table. Each operation replaces both lists.
#[derive(Debug)]
#[non_exhaustive]
pub struct Displaced<K, V> {
    /// Keys that were present, as they were when they had to make room.
    pub evicted: Entries<K, V>,
    /// Keys of the batch that got no slot, with the rows and the scores that they would have had.
    pub refused: Entries<K, V>,
}

/// A list of keys with their rows and scores, in the device's memory. [`Table::entries`](super::Table::entries)
/// makes one. Only the first [`len`](Self::len) of each array mean anything.
pub struct Entries<K, V> {
    keys: Buffer<K>,
    values: Buffer<V>,
    scores: Buffer<u64>,
    pub(super) count: Buffer<usize>,
    /// An export's scratch is here, so that several can run at once.
    pub(super) ranks: Buffer<u32>,
    pub(super) workspace: Buffer<u8>,
}

impl<K: Key, V: Number> Entries<K, V> {
    pub(super) fn new(stream: &Stream, capacity: usize, dimension: usize) -> Result<Self> {
        Ok(Self {
            keys: stream.alloc(capacity)?,
            values: stream.alloc(capacity.saturating_mul(dimension))?,
            scores: stream.alloc(capacity)?,
            count: stream.zeros(1)?,
            ranks: stream.alloc(capacity)?,
            workspace: stream.alloc(scratch::scan::<u32>(stream, capacity))?,
        })
    }

    /// How many it has room for.
    pub fn capacity(&self) -> usize {
        self.keys.len()
    }

    /// How many it holds. It blocks until the work that fills it is done.
    ///
    /// # Errors
    /// If earlier work failed, or the stream is capturing a graph.
    pub fn len(&self, stream: &Stream) -> Result<usize> {
        let mut len = [0];
        stream.read(&self.count, &mut len).map(|()| len[0])
    }

    /// Whether it holds none. It blocks as [`len`](Self::len) does.
    ///
    /// # Errors
    /// As for `len`.
    pub fn is_empty(&self, stream: &Stream) -> Result<bool> {
        self.len(stream).map(|len| len == 0)
    }

    /// Its length as one element on the device, for work that is not to wait.
    pub fn count(&self) -> Slice<'_, usize> {
        self.count.as_slice()
    }

    /// The keys.
    pub fn keys(&self) -> Slice<'_, K> {
        self.keys.as_slice()
    }

    /// Their rows, one after another.
    pub fn values(&self) -> Slice<'_, V> {
        self.values.as_slice()
    }

    /// Their scores.
    pub fn scores(&self) -> Slice<'_, u64> {
        self.scores.as_slice()
    }

    /// Copies the keys, the rows and the scores that it holds to the host.
    ///
    /// # Errors
    /// As for [`Stream::download`].
    pub fn download(&self, stream: &Stream) -> Result<(Vec<K>, Vec<V>, Vec<u64>)> {
        let len = self.len(stream)?;
        let values = self.values.slice(..len * (self.values.len() / self.capacity().max(1)))?;
        let (keys, scores) = (self.keys.slice(..len)?, self.scores.slice(..len)?);
        Ok((stream.download(keys)?, stream.download(values)?, stream.download(scores)?))
    }

    /// `LIST_PARAMETERS` in C++, and the scratch.
    pub(super) fn push<'a>(
        list: Option<&'a mut Self>,
        args: &mut Args<'a>,
    ) -> Option<Slice<'a, u32>> {
        let Some(Self { keys, values, scores, count, ranks, .. }) = list else {
            (0..4).for_each(|_| _ = args.push(None::<SliceMut<'_, u64>>));
            return None;
        };
        args.push(keys).push(scores).push(values).push(count);
        Some(ranks.as_slice())
    }
}

impl<K, V> fmt::Debug for Entries<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Entries with room for {}", self.ranks.len())
    }
}
