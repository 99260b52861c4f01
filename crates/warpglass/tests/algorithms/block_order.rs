//! Every kernel in which a block waits for another, on a GPU that starts its blocks in any order.

use std::sync::LazyLock;

use warpglass::algo::tuning::{ArrayTuning, Tuning, shape};
use warpglass::algo::*;
use warpglass::array::Array;
use warpglass::finding::BlockOrder;
use warpglass::table::{Table, TableOptions};
use warpglass::{Buffer, Device, DeviceType, Result, Stream, VirtualOptions, bytes_of};

use crate::cases::TINY;
use crate::values::Noise;

static TUNING: Tuning = Tuning {
    array: ArrayTuning { rows: shape(64, 16, 1), columns: shape(64, 16, 1), ..TINY.array },
    ..TINY
};

/// The first keeps the order. With seed 0 the next reverses it, and the last scatters the blocks.
static DEVICES: LazyLock<[Device; 3]> = LazyLock::new(|| {
    [(BlockOrder::Ascending, 0), (BlockOrder::Any, 0), (BlockOrder::Any, 7)].map(|(order, seed)| {
        VirtualOptions::new().block_order(order).seed(seed).deny_warnings(true).open().unwrap()
    })
});

/// Some hundred tiles, which is far more than are resident.
const LEN: usize = 30_000;

/// Asserts that `work` gives the same bits in each order, and again when it is repeated.
fn in_every_order<T: DeviceType>(work: impl Fn(&Stream) -> Result<Vec<T>>) -> Result<()> {
    let mut expected = None;
    for device in &*DEVICES {
        let stream = device.new_stream()?;
        unsafe { TUNING.apply(&stream) };
        for _ in 0..2 {
            let found = bytes_of(&work(&stream)?).into_owned();
            assert!(*expected.get_or_insert_with(|| found.clone()) == found);
        }
    }
    Ok(())
}

/// Of such different sizes that their sum depends on the grouping.
fn floats(len: usize) -> Vec<f32> {
    let mut noise = Noise(1);
    (0..len).map(|_| (noise.below(2001) as f32 - 1000.0).powi(3) / 7.0).collect()
}

fn keys(stream: &Stream, below: usize) -> Result<Buffer<u32>> {
    let mut noise = Noise(2);
    stream.upload(&Vec::from_iter((0..LEN).map(|_| noise.below(below) as u32)))
}

#[test]
fn scans() -> Result<()> {
    in_every_order(|stream| {
        let mut x = stream.upload(&floats(LEN))?;
        inclusive_scan(stream, &mut x, Sum)?;
        stream.download(&x)
    })
}

#[test]
fn selections() -> Result<()> {
    in_every_order(|stream| {
        let (mut chosen, mut rest, mut count) = (stream.zeros(LEN)?, stream.zeros(LEN)?, 0);
        partition(stream, &keys(stream, 100)?, ..30, &mut chosen, &mut rest, &mut count)?;
        Ok([stream.download(&chosen)?, stream.download(&rest)?, vec![count as u32]].concat())
    })
}

#[test]
fn reductions_of_all_of_runs_and_of_segments() -> Result<()> {
    in_every_order(|stream| {
        let (x, mut count) = (stream.upload(&floats(LEN))?, 0);
        let (mut firsts, mut by_key) = (stream.zeros(LEN)?, stream.zeros::<f32>(LEN)?);
        reduce_by_key(stream, &keys(stream, 2)?, &x, Sum, &mut firsts, &mut by_key, &mut count)?;
        let offsets = stream.upload(&[0, 5, 700, 700, 21_000, LEN as u32])?;
        let mut by_segment = stream.alloc::<f32>(5)?;
        segmented_reduce(stream, &x, &offsets, Sum, &mut by_segment)?;
        let whole = vec![reduce(stream, &x, Sum)?, count as f32];
        Ok([whole, stream.download(&by_key)?, stream.download(&by_segment)?].concat())
    })
}

#[test]
fn sorts() -> Result<()> {
    in_every_order(|stream| {
        // Two of the four passes are passed over.
        let (mut keys, mut values) = (keys(stream, 1 << 16)?, stream.upload(&floats(LEN))?);
        sort_pairs(stream, &mut keys, &mut values, Ascending)?;
        stream.download(&values)
    })
}

#[test]
fn a_graph_with_a_workspace() -> Result<()> {
    in_every_order(|stream| {
        let len = 10 * LEN;
        let mut x = stream.upload(&vec![1u32; len])?;
        let mut workspace = stream.upload(&vec![0xff; scratch::scan::<u32>(stream, len)])?;
        let scan = |stream: &Stream| inclusive_scan((stream, &mut workspace), &mut x, Sum);
        let graph = stream.device().capture(scan)?;
        stream.replay(&graph).and(stream.replay(&graph))?;
        stream.download(&x)
    })
}

#[test]
fn reductions_of_arrays() -> Result<()> {
    in_every_order(|stream| {
        let x = Array::from_slice(stream, [20, 3000], &floats(60_000))?;
        let by_columns = x.reshape([60, 1000])?.sum_axis(0)?;
        Ok([x.sum_axis(1)?.to_vec()?, by_columns.to_vec()?, vec![x.sum()?]].concat())
    })
}

#[test]
fn the_table() -> Result<()> {
    in_every_order(|stream| {
        let table = Table::<u64, f32>::new(stream, TableOptions::new(1, 1024))?;
        let keys = stream.upload(&Vec::from_iter((0..8000).map(|at| at * at % 1201)))?;
        table.accum_or_assign(stream, &keys, &stream.upload(&floats(8000))?)?;
        let mut entries = table.entries(stream, 1024)?;
        table.export(stream, 0, &mut entries)?;
        Ok(entries.download(stream)?.1)
    })
}
