//! What has gone wrong in other tables, and what is refused.

use warpglass::ErrorKind::InvalidUse;
use warpglass::table::{Batch, Eviction, Table, TableOptions};
use warpglass::{Device, Result, Stream};

use crate::support::refused;
use crate::{contents, stream};

/// One bucket, so that all keys collide.
fn tiny() -> Result<(Stream, Table<i64, i32>)> {
    let stream = stream(0);
    Table::new(&stream, TableOptions::new(1, 128)).map(|table| (stream, table))
}

/// Each key is its own value.
fn insert(
    table: &Table<i64, i32>,
    stream: &Stream,
    keys: impl IntoIterator<Item = i64>,
) -> Result<()> {
    let (keys, values): (Vec<_>, Vec<_>) = keys.into_iter().map(|key| (key, key as i32)).unzip();
    table.insert_or_assign(stream, &stream.upload(&keys)?, &stream.upload(&values)?)
}

fn find(table: &Table<i64, i32>, stream: &Stream, keys: &[i64]) -> Result<Vec<Option<i32>>> {
    let (mut values, mut found) = (stream.zeros(keys.len())?, stream.alloc(keys.len())?);
    table.find(stream, &stream.upload(keys)?, &mut values, &mut found)?;
    let flags = stream.download(&found)?.into_iter();
    Ok(flags
        .zip(stream.download(&values)?)
        .map(|(flag, value)| (flag == 1).then_some(value))
        .collect())
}

#[test]
fn of_one_key_a_thousand_times_the_last_wins() -> Result<()> {
    let (stream, table) = tiny()?;
    let (keys, values) = (stream.upload(&[5; 1000])?, stream.upload(&Vec::from_iter(1..=1000))?);
    table.insert_or_assign(&stream, &keys, &values)?;
    assert_eq!(contents(&table, &stream)?, [(5, vec![1000], 1000)]);
    table.accum_or_assign(&stream, &keys, &values)?;
    assert_eq!(find(&table, &stream, &[5])?, [Some(1000 + 500_500)]);
    Ok(())
}

#[test]
fn no_key_is_reserved() -> Result<()> {
    let ((stream, table), keys) = (tiny()?, [0, -1, -2, -3, -4, i64::MIN, i64::MAX]);
    assert_eq!(find(&table, &stream, &keys)?, [None; 7]);
    insert(&table, &stream, keys)?;
    assert_eq!(find(&table, &stream, &keys)?, keys.map(|key| Some(key as i32)));
    Ok(())
}

#[test]
fn a_key_is_not_stored_twice_when_a_slot_before_it_comes_free() -> Result<()> {
    let (stream, table) = tiny()?;
    insert(&table, &stream, [1]).and(insert(&table, &stream, [2]))?;
    table.erase(&stream, &stream.upload(&[1, 1])?)?;
    insert(&table, &stream, [2])?;
    assert_eq!(contents(&table, &stream)?, [(2, vec![2], 3)]);
    Ok(())
}

#[test]
fn an_absent_key_is_not_found_in_a_full_table() -> Result<()> {
    let (stream, table) = tiny()?;
    insert(&table, &stream, 0..128)?;
    assert_eq!(table.len(&stream)?, 128);
    assert!(find(&table, &stream, &Vec::from_iter(128..2000))?.iter().all(Option::is_none));
    Ok(())
}

#[test]
fn only_keys_that_were_present_are_reported_as_evicted() -> Result<()> {
    let (stream, table) = tiny()?;
    insert(&table, &stream, 0..128)?;
    table.erase(&stream, &stream.upload(&[0, 2, 100])?)?;
    let (keys, mut displaced) =
        (stream.upload(&Vec::from_iter(200..205))?, table.displaced(&stream, 5)?);
    table.insert_and_evict(&stream, &keys, &stream.zeros(5)?, &mut displaced)?;
    assert_eq!(
        crate::sorted(displaced.evicted.download(&stream)?),
        [(1, vec![1], 2), (3, vec![3], 4)]
    );
    assert!(displaced.refused.is_empty(&stream)?);
    Ok(())
}

#[test]
fn a_batch_too_long_for_one_block_to_sort_agrees_too() -> Result<()> {
    let stream = stream(2);
    let table = Table::new(&stream, TableOptions::new(1, 1 << 16).initial_capacity(128))?;
    insert(&table, &stream, (0..20_000).map(|i| i * 7 % 15_000))?;
    assert_eq!((table.len(&stream)?, table.capacity()), (15_000, 1 << 16));
    assert!(
        find(&table, &stream, &Vec::from_iter(0..15_000))?.into_iter().eq((0..15_000).map(Some))
    );
    Ok(())
}

#[test]
fn mistakes_are_named_and_change_nothing() -> Result<()> {
    let (stream, table) = tiny()?;
    let (keys, values, scores) = (stream.upload(&[1, 2])?, stream.zeros(2)?, stream.zeros(2)?);
    refused(
        table.insert_or_assign(&stream, &keys, &stream.zeros(3)?),
        InvalidUse,
        &["2 keys, but 3 values", "pass 2"],
    );
    refused(
        table.contains(&stream, &keys, &mut stream.zeros(1)?),
        InvalidUse,
        &["2 keys, but 1 flags"],
    );
    refused(
        table.assign(&stream, Batch::new(&keys).scores(&scores), &values),
        InvalidUse,
        &["would not use"],
    );
    let outcome =
        table.insert_and_evict(&stream, &keys, &values, &mut table.displaced(&stream, 1)?);
    refused(outcome, InvalidUse, &["room for 2 rows of 1"]);
    refused(table.export(&stream, 0, &mut table.entries(&stream, 0)?), InvalidUse, &["room for 1"]);
    refused(table.set_epoch(&stream, 1), InvalidUse, &["`Lru`", "`EpochLru`"]);

    let other = Device::new_virtual()?.stream();
    refused(table.len(&other), InvalidUse, &["the table's own device"]);
    let outcome = table.insert_and_evict(&stream, &keys, &values, &mut table.displaced(&other, 2)?);
    refused(outcome, InvalidUse, &["belongs to the device"]);
    assert!(table.is_empty(&stream)?);

    let custom =
        Table::<i64, i32>::new(&stream, TableOptions::new(1, 1).eviction(Eviction::Custom))?;
    refused(
        custom.insert_or_assign(&stream, &keys, &values),
        InvalidUse,
        &["needs a score for each key"],
    );
    for (dimension, capacity) in [(0, 1), (1, 0), (1, 1 << 32), (usize::MAX, 1)] {
        refused(
            Table::<i64, i32>::new(&stream, TableOptions::new(dimension, capacity)),
            InvalidUse,
            &["it must be from 1 to"],
        );
    }
    Ok(())
}
