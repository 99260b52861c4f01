//! Trains embeddings for more items than the table holds. What it evicts goes to a store on the
//! host, and comes back when it is next needed. Now and then the table is saved and reloaded.

use std::collections::HashMap;

use warpglass::table::{Batch, Table, TableOptions};
use warpglass::{Device, Result};

const DIMENSION: usize = 8;
const BATCH: usize = 600;
const STEPS: usize = 20;

type Row = [f32; DIMENSION];

fn main() -> Result<()> {
    let device = Device::new()?;
    println!("device: {device}");
    let (stream, options) = (device.stream(), TableOptions::new(DIMENSION, 1024));
    let path = std::env::temp_dir().join(format!("embeddings-{}.safetensors", std::process::id()));
    let mut table = Table::<i64, f32>::new(&stream, options)?;
    let mut displaced = table.displaced(&stream, BATCH)?;
    let (mut spilled, mut truth) = (HashMap::<i64, Row>::new(), HashMap::<i64, Row>::new());
    let (mut state, mut evictions) = (1u64, 0);

    for step in 1..=STEPS {
        // Some items are far more popular than others, so a batch has many equal keys.
        let mut item = || {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            ((state >> 33) % (2 << ((state >> 20) % 14))) as i64
        };
        let items: Vec<i64> = (0..BATCH).map(|_| item()).collect();
        let keys = stream.upload(&items)?;

        // Look up. An item that is not in the table comes in with its spilled row, or with zeros.
        let start = |item| spilled.get(item).copied().unwrap_or_default();
        let mut rows = stream.upload(&items.iter().flat_map(start).collect::<Vec<_>>())?;
        table.find_or_insert(&stream, Batch::new(&keys).displaced(&mut displaced), &mut rows)?;
        for (item, row) in items.iter().zip(stream.download(&rows)?.chunks(DIMENSION)) {
            assert_eq!(row, *truth.entry(*item).or_default());
        }

        // Keep what had to make room.
        let (evicted, rows, _scores) = displaced.evicted.download(&stream)?;
        assert!(displaced.refused.is_empty(&stream)?);
        evictions += evicted.len();
        spilled.extend(evicted.into_iter().zip(rows.as_chunks().0.iter().copied()));

        // Update. An item that comes several times gets all of its gradients.
        let gradient: Row = std::array::from_fn(|column| (step + column) as f32 / 8.);
        table.accum_or_assign(&stream, &keys, &stream.upload(&gradient.repeat(BATCH))?)?;
        for item in &items {
            truth.entry(*item).or_default().iter_mut().zip(gradient).for_each(|(x, dx)| *x += dx);
        }

        if step % 5 == 0 {
            table.save(&stream, &path)?;
            table = Table::new(&stream, options)?;
            table.load(&stream, &path)?;
        }
    }
    let _ = std::fs::remove_file(&path);

    let mut entries = table.entries(&stream, table.capacity())?;
    table.export(&stream, 0, &mut entries)?;
    let (keys, rows, _scores) = entries.download(&stream)?;
    spilled.extend(keys.iter().copied().zip(rows.as_chunks().0.iter().copied()));
    assert!(spilled == truth && evictions > 0);
    println!(
        "{} items through a table of {}, with {evictions} evictions and {} reloads: every row is right",
        truth.len(),
        keys.len(),
        STEPS / 5
    );
    Ok(())
}
