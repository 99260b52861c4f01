//! For each byte, the last value that was put there.

use std::collections::BTreeMap;
use std::ops::Range;

/// Ranges that do not overlap, by their starts, each with its end.
pub(super) struct RangeMap<T>(BTreeMap<u64, (u64, T)>);

impl<T> Default for RangeMap<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> RangeMap<T> {
    pub const fn new() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Clone> RangeMap<T> {
    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.0.values().map(|(_, value)| value)
    }

    /// Its ranges in order, with those that are less than `gap` apart made one.
    pub fn runs(&self, gap: u64) -> impl Iterator<Item = Range<u64>> {
        let mut ranges = self.0.iter().map(|(&start, &(end, _))| start..end).peekable();
        std::iter::from_fn(move || {
            let mut run = ranges.next()?;
            while let Some(next) = ranges.next_if(|next| next.start - run.end < gap) {
                run.end = next.end;
            }
            Some(run)
        })
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        self.0.retain(|_, (_, value)| keep(value));
    }

    /// The parts of `bytes` that have a value, from the last to the first.
    pub fn within(&self, bytes: Range<u64>) -> impl Iterator<Item = (Range<u64>, &T)> {
        let below = self.0.range(..bytes.end).rev();
        below.map_while(move |(&start, (end, value))| {
            (*end > bytes.start).then(|| (start.max(bytes.start)..bytes.end.min(*end), value))
        })
    }

    pub fn remove(&mut self, bytes: Range<u64>) {
        while let Some((&start, (end, value))) = self.0.range_mut(..bytes.end).next_back()
            && *end > bytes.start
        {
            let rest = (*end > bytes.end).then(|| (*end, value.clone()));
            if start < bytes.start {
                *end = bytes.start;
            } else {
                self.0.remove(&start);
            }
            self.0.extend(rest.map(|rest| (bytes.end, rest)));
        }
    }

    /// `bytes` is not empty.
    pub fn insert(&mut self, bytes: Range<u64>, value: T) {
        self.remove(bytes.clone());
        self.0.insert(bytes.start, (bytes.end, value));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn it_agrees_with_an_array(steps in prop::collection::vec((0..32u64, 1..16u64, 0..6u8), 0..64)) {
            let (mut map, mut array) = (RangeMap::default(), [0; 48]);
            for (start, length, value) in steps {
                let (bytes, cells) = (start..start + length, start as usize..(start + length) as usize);
                let mut seen = [0; 48];
                for (part, &value) in map.within(bytes.clone()) {
                    prop_assert!(bytes.start <= part.start && part.start < part.end && part.end <= bytes.end);
                    seen[part.start as usize..part.end as usize].fill(value);
                }
                prop_assert_eq!(&seen[cells.clone()], &array[cells.clone()]);
                if value == 0 { map.remove(bytes) } else { map.insert(bytes, value) }
                array[cells].fill(value);
            }
        }
    }
}
