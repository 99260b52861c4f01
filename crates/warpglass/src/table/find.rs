//! The operations that need only look keys up: finding and erasing.

use super::kernels::TEAM;
use super::{Inner, Key, Table};
use crate::algo::Number;
use crate::algo::plan::program::template;
use crate::{Result, Slice, SliceMut, Stream};

/// What `find.cu` can give.
struct Outputs<'a, V> {
    values: Option<SliceMut<'a, V>>,
    found: Option<SliceMut<'a, u8>>,
    scores: Option<SliceMut<'a, u64>>,
    slots: Option<SliceMut<'a, u32>>,
}

impl<V> Outputs<'_, V> {
    const NONE: Self = Self { values: None, found: None, scores: None, slots: None };
}

impl<K: Key, V: Number> Table<K, V> {
    /// Copies the row of each key into `values`, and sets its flag in `found` to 1. For a key that is
    /// absent the flag is 0 and the row is left as it was, so it can hold a default.
    ///
    /// # Errors
    /// [As for any operation](super#errors).
    pub fn find<'a>(
        &self,
        stream: &Stream,
        keys: impl Into<Slice<'a, K>>,
        values: impl Into<SliceMut<'a, V>>,
        found: impl Into<SliceMut<'a, u8>>,
    ) -> Result<()> {
        let outputs =
            Outputs { values: Some(values.into()), found: Some(found.into()), ..Outputs::NONE };
        self.look_up("find", stream, &self.read_lock(stream)?.store, keys.into(), outputs)
    }

    /// As [`find`](Self::find), also giving the score of each key that is present.
    ///
    /// # Errors
    /// [As for any operation](super#errors).
    pub fn find_with_scores<'a>(
        &self,
        stream: &Stream,
        keys: impl Into<Slice<'a, K>>,
        values: impl Into<SliceMut<'a, V>>,
        found: impl Into<SliceMut<'a, u8>>,
        scores: impl Into<SliceMut<'a, u64>>,
    ) -> Result<()> {
        let (values, found, scores) =
            (Some(values.into()), Some(found.into()), Some(scores.into()));
        let outputs = Outputs { values, found, scores, slots: None };
        self.look_up(
            "find_with_scores",
            stream,
            &self.read_lock(stream)?.store,
            keys.into(),
            outputs,
        )
    }

    /// Sets each flag to 1 if its key is present, and to 0 if not.
    ///
    /// # Errors
    /// [As for any operation](super#errors).
    pub fn contains<'a>(
        &self,
        stream: &Stream,
        keys: impl Into<Slice<'a, K>>,
        found: impl Into<SliceMut<'a, u8>>,
    ) -> Result<()> {
        let outputs = Outputs { found: Some(found.into()), ..Outputs::NONE };
        self.look_up("contains", stream, &self.read_lock(stream)?.store, keys.into(), outputs)
    }

    /// Removes those of the keys that are present.
    ///
    /// # Errors
    /// [As for any operation](super#errors).
    pub fn erase<'a>(&self, stream: &Stream, keys: impl Into<Slice<'a, K>>) -> Result<()> {
        let keys = keys.into();
        let len = self.check("erase", keys.len())?.len;
        let Inner { store, counters, scratch, .. } = &mut *self.write_lock(stream)?;
        if len == 0 {
            return Ok(());
        }
        let erase = self.kernel(stream, template!("table/cuda/erase.cu", "erase"), &[], |_| {})?;
        scratch.fit::<V>(stream, len, self.options.dimension)?;
        let outputs = Outputs { slots: Some(scratch.slots.slice_mut(..len)?), ..Outputs::NONE };
        self.look_up("erase", stream, store, keys, outputs)?;
        // SAFETY: each of the `len` slots is one of the store's, or none.
        unsafe { erase.launch(stream, len, (&mut store.digests, counters, &scratch.slots, len)) }
    }

    fn look_up(
        &self,
        name: &'static str,
        stream: &Stream,
        store: &super::store::Store<V>,
        keys: Slice<'_, K>,
        Outputs { values, found, scores, slots }: Outputs<'_, V>,
    ) -> Result<()> {
        let check = self.check(name, keys.len())?;
        check.values(values.as_ref().map(SliceMut::len))?;
        check.each("flags", found.as_ref().map(SliceMut::len))?;
        check.each("scores", scores.as_ref().map(SliceMut::len))?;
        if keys.is_empty() {
            return Ok(());
        }
        let rows = values.as_ref().map(SliceMut::as_slice);
        let find =
            self.kernel(stream, template!("table/cuda/find.cu", "find"), rows.as_slice(), |_| {})?;
        let mut args = store.args();
        args.push(keys).push(keys.len()).push(values).push(found).push(scores).push(slots);
        // SAFETY: each output has been checked against the keys.
        unsafe { find.launch(stream, keys.len() * TEAM, &args) }
    }
}
