//! Memory and graphs.

use warpglass::ErrorKind::{InvalidUse, OutOfMemory};
use warpglass::table::{Batch, ByScore, Eviction, Table, TableOptions};
use warpglass::{Device, Result};

use crate::support::{in_child, refused, strict};
use crate::{contents, stream};

#[test]
fn no_operation_allocates_from_the_driver() {
    // A real device would be shared with the other tests.
    in_child("resources::no_operation_allocates_from_the_driver", &[], || {
        let run = || -> Result<()> {
            const LEN: usize = 9000;
            let stream = strict(0).stream();
            let options = TableOptions::new(2, 1024).eviction(Eviction::Lfu).batch_capacity(LEN);
            let table = Table::<u64, f32>::new(&stream, options)?;
            let keys = stream.upload(&Vec::from_iter(0..LEN as u64))?;
            let (mut values, mut found) = (stream.zeros(2 * LEN)?, stream.alloc(LEN)?);
            let mut displaced = table.displaced(&stream, LEN)?;
            let before = stream.device().memory_usage()?.driver_allocations;
            table.insert_and_evict(
                &stream,
                Batch::new(&keys).scores(&keys),
                &values,
                &mut displaced,
            )?;
            table.accum_or_assign(&stream, &keys, &values)?;
            table.find_or_insert(&stream, &keys, &mut values)?;
            table.find(&stream, &keys, &mut values, &mut found)?;
            table.assign_scores(&stream, &keys)?;
            table.export(&stream, 0, &mut displaced.evicted)?;
            assert_eq!(table.len(&stream)?, 1024);
            table
                .erase(&stream, &keys)
                .and(table.erase_if(&stream, ByScore(..5)))
                .and(table.clear(&stream))?;
            assert_eq!(stream.device().memory_usage()?.driver_allocations, before);
            Ok(())
        };
        run().unwrap();
    });
}

#[test]
fn a_failed_growth_leaves_the_table_as_it_was() -> Result<()> {
    // Filling a real GPU would fail other tests. A virtual one takes no memory that is not touched.
    let stream = Device::new_virtual()?.stream();
    let table = Table::<u64, f32>::new(
        &stream,
        TableOptions::new(8, 1 << 20).initial_capacity(256).batch_capacity(4000),
    )?;
    let (keys, values) = (stream.upload(&Vec::from_iter(0..4000))?, stream.upload(&[1.; 32_000])?);
    table.insert_or_assign(&stream, keys.slice(..90)?, values.slice(..720)?)?;
    let before = contents(&table, &stream)?;
    let rest = stream.alloc::<u8>(stream.device().memory_usage()?.free - 300_000)?;
    for error in [table.insert_or_assign(&stream, &keys, &values), table.reserve(&stream, 1 << 19)]
        .map(Result::unwrap_err)
    {
        assert!(matches!(error.kind(), OutOfMemory { .. }), "{error}");
        assert!(
            error.to_string().contains("slots needs")
                && error.to_string().contains("`device_value_bytes`")
        );
    }
    assert!(table.capacity() == 256 && contents(&table, &stream)? == before);
    drop(rest);
    table.insert_or_assign(&stream, &keys, &values)?;
    assert_eq!(table.len(&stream)?, 4000);
    Ok(())
}

#[test]
fn rows_beyond_the_budget_are_on_the_host() -> Result<()> {
    let stream = stream(0);
    let options = TableOptions::new(4, 4096).initial_capacity(512).device_value_bytes(1000 * 16);
    let table = Table::<u64, f32>::new(&stream, options)?;
    assert_eq!(table.host_bytes(), 0);
    let scratch = table.device_bytes() - 512 * 33;
    table.reserve(&stream, 4096)?;
    assert_eq!(
        (table.device_bytes() - scratch, table.host_bytes()),
        (4096 * 17 + 16_000, 3096 * 16)
    );

    // So many rows are fetched in the order of their slots.
    let (keys, rows) =
        (stream.upload(&Vec::from_iter(0..2000))?, Vec::from_iter((0..8000).map(|i| i as f32)));
    table.insert_or_assign(&stream, &keys, &stream.upload(&rows)?)?;
    let wanted = Vec::from_iter((0..20_000).map(|i| i * 7 % 2500));
    let (mut values, mut found) = (stream.zeros(80_000)?, stream.alloc(20_000)?);
    table.find(&stream, &stream.upload(&wanted)?, &mut values, &mut found)?;
    let (values, found) = (stream.download(&values)?, stream.download(&found)?);
    for ((key, row), flag) in wanted.into_iter().zip(values.chunks(4)).zip(found) {
        let stored = rows.chunks(4).nth(key as usize);
        assert_eq!((row, flag == 1), (stored.unwrap_or(&[0.; 4]), stored.is_some()));
    }
    Ok(())
}

#[test]
fn a_graph_moves_the_clock_on_at_each_replay() -> Result<()> {
    let stream = stream(1);
    let table = Table::<u64, i32>::new(&stream, TableOptions::new(1, 1024).initial_capacity(128))?;
    let (keys, ones) = (stream.upload(&[4, 9, 4])?, stream.upload(&[1; 3])?);
    let capture = || stream.device().capture(|stream| table.accum_or_assign(stream, &keys, &ones));
    refused(capture(), InvalidUse, &["can still grow", "`reserve`"]);
    table.reserve(&stream, table.max_capacity())?;
    let graph = capture()?;
    (0..3).try_for_each(|_| stream.replay(&graph))?;
    assert_eq!(contents(&table, &stream)?, [(4, vec![6], 9), (9, vec![3], 8)]);
    Ok(())
}

#[test]
#[ignore = "needs an NVIDIA GPU with 75 GiB free"]
fn the_largest_table_uses_all_of_its_slots() {
    in_child("resources::the_largest_table_uses_all_of_its_slots", &[], || {
        let run = || -> Result<()> {
            const LEN: usize = 1 << 22;
            let stream = Device::cuda(0)?.stream();
            let table = Table::<u64, u8>::new(&stream, TableOptions::new(1, (1 << 32) - 128))?;
            let keys = Vec::from_iter(0..LEN as u64);
            let rows = Vec::from_iter(keys.iter().map(|&key| key as u8));
            let (uploaded, mut found) = (stream.upload(&keys)?, stream.alloc(LEN)?);
            let mut values = stream.upload(&rows)?;
            table.insert_or_assign(
                &stream,
                uploaded.slice(..LEN / 2)?,
                values.slice(..LEN / 2)?,
            )?;
            table.reserve(&stream, usize::MAX)?;
            table.insert_or_assign(
                &stream,
                uploaded.slice(LEN / 2..)?,
                values.slice(LEN / 2..)?,
            )?;
            stream.fill(&mut values, 0)?;
            table.find(&stream, &uploaded, &mut values, &mut found)?;
            assert!(stream.download(&values)? == rows && stream.download(&found)? == vec![1; LEN]);

            let (mut entries, last) = (table.entries(&stream, LEN)?, table.capacity() - LEN);
            assert_eq!(table.export(&stream, last, &mut entries)?, None);
            let in_last = keys.iter().filter(|&&key| table.bucket_of(key) >= last / 128).count();
            assert_eq!(entries.len(&stream)?, in_last);
            table.erase_if(&stream, ByScore(11..))?;
            assert_eq!(table.len(&stream)?, 10);
            Ok(())
        };
        run().unwrap();
    });
}

/// The graph and the calls share the table's scratch, and their batches differ in length.
#[test]
fn a_replay_never_comes_between_the_kernels_of_another_threads_call() -> Result<()> {
    let (first, second) = (crate::stream(0), crate::stream(0));
    let table = Table::<u64, f32>::new(&first, TableOptions::new(1, 1024).initial_capacity(1024))?;
    let batch = |key, len| Ok((first.upload(&vec![key; len])?, first.upload(&vec![1.0; len])?));
    let (long, short) = (batch(1, 200)?, batch(2, 3)?);
    let device = first.device();
    let inner = device.capture(|stream| table.accum_or_assign(stream, &long.0, &long.1))?;
    let outer = device.capture(|stream| stream.replay(&inner))?;
    table.accum_or_assign(&first, &short.0, &short.1)?;
    std::thread::scope(|scope| {
        let replays = scope
            .spawn(|| (0..50).try_for_each(|_| second.replay(&inner).and(second.replay(&outer))));
        let calls = (1..100).try_for_each(|_| table.accum_or_assign(&first, &short.0, &short.1));
        calls.and(replays.join().unwrap())
    })?;
    let mut rows = first.zeros(2)?;
    table.find(&first, &first.upload(&[1, 2])?, &mut rows, &mut first.alloc(2)?)?;
    assert_eq!(first.download(&rows)?, [20_000.0, 300.0]);
    Ok(())
}
