//! What holds for every algorithm: scratch, graphs, empty input and steady state.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use warpglass::algo::*;
use warpglass::{Buffer, Device, ErrorKind, Result, Stream, VirtualOptions};

use crate::cases::{TINY_AND_WIDE, tuned};
use crate::support::{in_child, refused, strict};
use crate::values::Noise;

/// Buffers for one call of every algorithm.
struct Everything {
    input: Buffer<u32>,
    ends: Buffer<u32>,
    words: [Buffer<u32>; 10],
    sums: [Buffer<u64>; 3],
    count: Buffer<usize>,
    workspace: Option<Buffer<u8>>,
}

impl Everything {
    fn new(stream: &Stream, len: usize, has_workspace: bool) -> Result<Self> {
        let most = scratch::sort_pairs::<u32, u32>(stream, len)
            .max(scratch::reduce::<u64>(stream))
            .max(1 << 16);
        let mut all = Self {
            input: stream.alloc(len)?,
            ends: stream.upload(&[0, len as u32 / 3, len as u32][..3.min(len + 1)])?,
            words: [(); _].map(|()| stream.zeros(len).unwrap()),
            sums: [1, len, 2.min(len)].map(|len| stream.zeros(len).unwrap()),
            count: stream.zeros(1)?,
            workspace: has_workspace.then(|| stream.alloc(most)).transpose()?,
        };
        all.refill(stream, 0)?;
        Ok(all)
    }

    fn refill(&mut self, stream: &Stream, seed: u64) -> Result<()> {
        let (mut noise, len) = (Noise(seed), self.input.len());
        stream
            .write(&(0..len).map(|_| noise.below(len) as u32).collect::<Vec<_>>(), &mut self.input)
    }

    fn run(&mut self, stream: &Stream) -> Result<()> {
        let Self { input, ends, words, sums: [sum, by_key, by_segment], count, workspace } = self;
        let [scanned, chosen, sorted, values, merged, keys, bins, found, gathered, scattered] =
            words;
        macro_rules! on {
            () => {
                workspace.as_mut().map_or(On::from(stream), |workspace| (stream, workspace).into())
            };
        }
        let (input, len) = (&*input, input.len() as u32);
        reduce_into(on!(), input, Sum, sum)?;
        exclusive_scan(on!(), (input, &mut *scanned), 0, Sum)?;
        stream.fill(&mut *chosen, 0)?;
        select(on!(), input, len / 2.., chosen, &mut *count)?;
        sort_pairs(on!(), (input, &mut *sorted), (&*scanned, values), Ascending)?;
        merge_sort(on!(), (input, merged), Ascending)?;
        stream.fill(&mut *keys, 0).and(stream.fill(&mut *by_key, 0))?;
        reduce_by_key(on!(), &*sorted, input, Sum, keys, by_key, count)?;
        segmented_reduce(on!(), input, &*ends, Sum, by_segment)?;
        if len > 0 {
            histogram(on!(), input, 0..len, bins)?;
        }
        lower_bound(on!(), &*sorted, input, Ascending, found)?;
        gather(on!(), &*scanned, input, gathered)?;
        stream.fill(&mut *scattered, 0)?;
        scatter(on!(), input, input, scattered)
    }

    fn results(&self, stream: &Stream) -> Result<Vec<u64>> {
        let mut all = vec![stream.download(&self.count)?[0] as u64];
        for buffer in &self.words {
            all.extend(stream.download(buffer)?.into_iter().map(u64::from));
        }
        for buffer in &self.sums {
            all.extend(stream.download(buffer)?);
        }
        Ok(all)
    }
}

const LEN: usize = 20_000;

#[test]
fn a_graph_of_every_algorithm_gives_what_the_calls_do() -> Result<()> {
    let stream = crate::cases::stream();
    let mut direct = Everything::new(&stream, LEN, false)?;
    for has_workspace in [false, true] {
        let mut captured = Everything::new(&stream, LEN, has_workspace)?;
        let graph = stream.device().capture(|stream| captured.run(stream))?;
        for seed in [1, 2] {
            direct.refill(&stream, seed).and(captured.refill(&stream, seed))?;
            direct.run(&stream).and(stream.replay(&graph))?;
            assert!(captured.results(&stream)? == direct.results(&stream)?);
        }
    }
    let (input, mut output) = (stream.zeros::<u32>(1)?, stream.zeros(1)?);
    let outcome = stream.device().capture(|stream| unique(stream, &input, &mut output, &mut 0));
    refused(outcome, ErrorKind::InvalidUse, &["captures a graph", "a buffer of one `usize`"]);
    Ok(())
}

/// A graph borrows nothing, so another thread can replay one during a sort.
#[test]
fn no_graph_rewrites_the_input_or_the_workspace_between_the_launches_of_a_sort() -> Result<()> {
    let (stream, len) = (Device::new_virtual()?.stream(), 6000);
    unsafe { TINY_AND_WIDE.apply(&stream) };
    let mut noise = Noise(3);
    let bytes = scratch::sort::<u32>(&stream, len).max(scratch::merge_sort::<u32>(&stream, len));
    let (mut input, mut output) = (stream.zeros::<u32>(len)?, stream.zeros(len)?);
    let mut workspace = stream.zeros::<u8>(bytes)?;
    let mut rewrite = |below| {
        let keys = Vec::from_iter((0..len).map(|_| noise.below(below) as u32));
        stream.device().capture(|stream| stream.write(&keys, &mut input))
    };
    let (narrow, wide) = (rewrite(3)?, rewrite(1 << 32)?);
    let scribble = stream.device().capture(|stream| stream.fill(&mut workspace, 0xf1))?;
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        let meddler = scope.spawn(|| {
            let graphs = [&narrow, &wide, &narrow, &wide, &scribble].into_iter().cycle();
            graphs.take_while(|_| !is_done.load(Relaxed)).try_for_each(|it| stream.replay(it))
        });
        let all_sorted = (0..10).try_fold(true, |so_far, _| {
            sort((&stream, &mut workspace), (&input, &mut output), Ascending)?;
            let by_radix = stream.download(&output)?;
            merge_sort((&stream, &mut workspace), (&input, &mut output), Ascending)?;
            Ok(so_far && by_radix.is_sorted() && stream.download(&output)?.is_sorted())
        });
        is_done.store(true, Relaxed);
        meddler.join().unwrap().and(all_sorted).map(|all_sorted| assert!(all_sorted))
    })
}

#[test]
fn pinned_memory_serves_for_inputs_outputs_and_the_workspace() -> Result<()> {
    let stream = crate::cases::stream();
    let (device, len) = (stream.device(), 40_000);
    let mut keys = device.pinned_from(&(0..len as u32).rev().collect::<Vec<_>>())?;
    let mut workspace = device.pinned::<u8>(scratch::sort::<u32>(&stream, len))?;
    sort((&stream, &mut workspace), &mut keys, Ascending)?;
    let mut counts = device.pinned::<u32>(4)?;
    histogram(&stream, &keys, 0..len as u32, &mut counts)?;
    exclusive_scan((&stream, &mut workspace), &mut keys, 0, Sum)?;
    assert_eq!(*counts.read()?, [10_000; 4]);
    assert!(keys.read()?.iter().zip(0u32..).all(|(&sum, i)| sum == i * i.saturating_sub(1) / 2));
    Ok(())
}

/// How often the driver gives memory while everything runs, after a first time.
fn allocations(device: &Device, has_workspace: bool) -> Result<u64> {
    let stream = device.new_stream()?;
    let mut everything = Everything::new(&stream, LEN, has_workspace)?;
    if !has_workspace {
        everything.run(&stream)?;
    }
    let before = device.memory_usage()?.driver_allocations;
    (0..3).try_for_each(|_| everything.run(&stream))?;
    stream.synchronize()?;
    Ok(device.memory_usage()?.driver_allocations - before)
}

// These have a process each, as a real device is shared with the other tests.

#[test]
fn with_a_workspace_the_driver_allocates_nothing() {
    in_child("resources::with_a_workspace_the_driver_allocates_nothing", &[], || {
        assert_eq!(allocations(&strict(0), true).unwrap(), 0);
    });
}

#[test]
fn in_steady_state_the_driver_allocates_nothing() {
    in_child("resources::in_steady_state_the_driver_allocates_nothing", &[], || {
        let device = Device::new().unwrap();
        let device = match device.info().kind {
            warpglass::DeviceKind::Virtual => VirtualOptions::new().pool(true).open().unwrap(),
            _ => device,
        };
        assert_eq!(allocations(&device, false).unwrap(), 0);
    });
}

#[test]
fn empty_input_succeeds_and_launches_nothing() {
    // With no compiler there can be no kernel to launch.
    let no_compiler = [("WARPGLASS_NVRTC", "/absent/libnvrtc.so".as_ref())];
    in_child("resources::empty_input_succeeds_and_launches_nothing", &no_compiler, || {
        let stream = strict(0).stream();
        let mut everything = Everything::new(&stream, 0, false).unwrap();
        stream.fill(&mut everything.count, 9).unwrap();
        everything.run(&stream).unwrap();
        assert_eq!(everything.results(&stream).unwrap(), [0, 0]);
        let (floats, mut counts) =
            (stream.zeros::<f32>(0).unwrap(), stream.upload(&[7u32]).unwrap());
        assert_eq!(reduce(&stream, &floats, Min).unwrap(), f32::INFINITY);
        histogram(&stream, &floats, 0.0..1.0, &mut counts).unwrap();
        assert_eq!(stream.download(&counts).unwrap(), [0]);
    });
}

#[test]
fn a_workspace_that_is_too_small_says_what_is_needed_and_nothing_changes() -> Result<()> {
    let stream = tuned(&TINY_AND_WIDE, 0);
    let values: Vec<u32> = (0..3000).rev().collect();
    let (mut keys, needed) = (stream.upload(&values)?, scratch::sort::<u32>(&stream, 3000));
    let mut workspace = stream.alloc::<u8>(needed)?;
    let error = sort((&stream, workspace.slice_mut(1..)?), &mut keys, Ascending).unwrap_err();
    assert!(
        matches!(error.kind(), ErrorKind::OutOfMemory { requested, .. } if requested == needed)
    );
    assert!(error.message().starts_with(&format!("`sort` needs {needed} bytes")), "{error}");
    assert_eq!(stream.download(&keys)?, values);
    sort((&stream, &mut workspace), &mut keys, Ascending)?;
    assert!(stream.download(&keys)?.is_sorted());
    Ok(())
}

#[test]
fn a_full_device_says_what_is_needed_and_nothing_changes() -> Result<()> {
    // Filling a real GPU would fail other tests. A virtual one takes no memory that is not touched.
    let stream = Device::new_virtual()?.stream();
    let values: Vec<u32> = (0..1 << 20).rev().collect();
    let (mut keys, needed) = (stream.upload(&values)?, scratch::sort::<u32>(&stream, 1 << 20));
    let _rest = stream.alloc::<u8>(stream.device().memory_usage()?.free - needed / 2)?;
    let error = sort(&stream, &mut keys, Ascending).unwrap_err();
    assert!(
        matches!(error.kind(), ErrorKind::OutOfMemory { requested, .. } if requested > 4 << 20 && requested <= needed)
    );
    assert!(error.to_string().contains("bytes of scratch memory: cannot allocate"), "{error}");
    assert!(stream.download(&keys)? == values);
    Ok(())
}

#[test]
fn a_workspace_is_enough_for_any_shorter_input() {
    let stream = crate::cases::stream();
    let sizes: [fn(&Stream, usize) -> usize; 8] = [
        scratch::scan::<u8>,
        scratch::select::<u64>,
        scratch::reduce_by_key::<u32, f32, f32>,
        scratch::segmented_reduce::<f32, f32>,
        scratch::sort::<u8>,
        scratch::sort_pairs::<u64, [u8; 100]>,
        scratch::merge_sort::<u32>,
        scratch::scatter::<u128>,
    ];
    let mut lengths: Vec<usize> =
        (0..64).flat_map(|log| [(1 << log) - 1, 1 << log, (1 << log) + 1]).collect();
    lengths.sort();
    for size in sizes {
        assert!(lengths.iter().map(|&len| size(&stream, len)).is_sorted());
    }
}
