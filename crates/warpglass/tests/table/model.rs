//! The table's documented behaviour, as plainly as it can be written.

use std::collections::{BTreeMap, HashMap};

use warpglass::table::Eviction;

use crate::Entry;
use crate::values::Arithmetic;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Write {
    InsertOrAssign,
    FindOrInsert,
    Accumulate,
    Assign,
    AssignValues,
    AssignScores,
}

pub struct Batch<V> {
    pub keys: Vec<u64>,
    pub values: Vec<V>,
    pub scores: Option<Vec<u64>>,
    pub only_if_found: Option<Vec<u8>>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Outcome<V> {
    pub found: Vec<u8>,
    pub evicted: Vec<Entry<u64, V>>,
    pub refused: Vec<Entry<u64, V>>,
}

pub struct Model<V> {
    pub entries: HashMap<u64, (Vec<V>, u64)>,
    pub dimension: usize,
    pub eviction: Eviction,
    pub clock: u64,
    pub epoch: u64,
}

impl<V: Arithmetic> Model<V> {
    pub fn new(dimension: usize, eviction: Eviction) -> Self {
        Self { entries: HashMap::new(), dimension, eviction, clock: 0, epoch: 0 }
    }

    pub fn contents(&self) -> Vec<Entry<u64, V>> {
        let mut all: Vec<_> =
            self.entries.iter().map(|(&key, (row, score))| (key, row.clone(), *score)).collect();
        all.sort_by_key(|entry| entry.0);
        all
    }

    /// `uses` are the key's places in the batch.
    fn score(&self, batch: &Batch<V>, uses: &[usize], old: u64) -> u64 {
        let (last, low) = (uses[uses.len() - 1], u64::from(u32::MAX));
        let given = |at: usize| batch.scores.as_ref().map_or(1, |scores| scores[at]);
        let count = |from: u64| uses.iter().fold(from, |sum, &at| sum.saturating_add(given(at)));
        match self.eviction {
            Eviction::Lru => self.clock + last as u64 + 1,
            Eviction::EpochLru => self.epoch << 32 | (self.clock + 1),
            Eviction::Lfu => count(old),
            Eviction::EpochLfu => self.epoch << 32 | count(old & low).min(low),
            _ => given(last),
        }
    }

    pub fn write(
        &mut self,
        write: Write,
        batch: &mut Batch<V>,
        bucket_of: impl Fn(u64) -> usize,
    ) -> Outcome<V> {
        let found = batch.keys.iter().map(|key| self.entries.contains_key(key).into()).collect();
        let mut places = BTreeMap::<u64, Vec<usize>>::new();
        batch
            .keys
            .iter()
            .enumerate()
            .for_each(|(at, &key)| places.entry(key).or_default().push(at));
        let span = |at: usize| at * self.dimension..(at + 1) * self.dimension;

        let mut new = Vec::new();
        for (key, uses) in places {
            let (old, last) = (self.entries.get(&key).cloned(), uses[uses.len() - 1]);
            let (old_row, old_score) = old.clone().unzip();
            let row = match write {
                Write::FindOrInsert => {
                    let row = old_row.unwrap_or_else(|| batch.values[span(uses[0])].to_vec());
                    uses.iter().for_each(|&at| batch.values[span(at)].copy_from_slice(&row));
                    row
                }
                Write::Accumulate => {
                    let rows: Vec<_> = old_row
                        .iter()
                        .map(|row| &row[..])
                        .chain(uses.iter().map(|&at| &batch.values[span(at)]))
                        .collect();
                    let sum = |column| {
                        V::narrow(V::total(&rows.iter().map(|row| row[column]).collect::<Vec<_>>()))
                    };
                    (0..self.dimension).map(sum).collect()
                }
                Write::AssignScores => old_row.unwrap_or_default(),
                _ => batch.values[span(last)].to_vec(),
            };
            let is_as_expected = batch
                .only_if_found
                .as_ref()
                .is_none_or(|flags| (flags[last] != 0) == old.is_some());
            let inserts =
                matches!(write, Write::InsertOrAssign | Write::FindOrInsert | Write::Accumulate);
            if is_as_expected && (old.is_some() || inserts) {
                let old_score = old_score.unwrap_or(0);
                let score = if write == Write::AssignValues {
                    old_score
                } else {
                    self.score(batch, &uses, old_score)
                };
                self.entries.insert(key, (row, score));
                new.extend(old.is_none().then_some(key));
            }
        }
        if write != Write::AssignValues && !batch.keys.is_empty() {
            self.clock += if self.eviction == Eviction::Lru { batch.keys.len() as u64 } else { 1 };
        }

        let mut buckets = HashMap::<usize, Vec<_>>::new();
        for (&key, (_, score)) in &self.entries {
            buckets.entry(bucket_of(key)).or_default().push((
                *score,
                new.binary_search(&key).is_ok(),
                key,
            ));
        }
        let mut outcome = Outcome { found, evicted: vec![], refused: vec![] };
        for mut claims in buckets.into_values() {
            claims.sort();
            for &(score, is_new, key) in claims.iter().rev().skip(128) {
                let list = if is_new { &mut outcome.refused } else { &mut outcome.evicted };
                list.push((key, self.entries.remove(&key).unwrap().0, score));
            }
        }
        outcome.evicted.sort_by_key(|entry| entry.0);
        outcome.refused.sort_by_key(|entry| entry.0);
        outcome
    }
}
