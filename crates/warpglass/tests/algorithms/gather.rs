//! Gather and scatter, and how the errors that kernels find reach the host.

use std::fmt::Debug;

use warpglass::ErrorKind::BadData;
use warpglass::algo::{Sum, gather, reduce, scatter, scratch};
use warpglass::{Buffer, DeviceType, Result, Stream};

use crate::cases::{Reach, check, stream};
use crate::support::refused;
use crate::values::{Affine, Odd, Texture};

fn moves<T: DeviceType + PartialEq + Debug>(reach: Reach) {
    check(reach, |case| {
        let len = case.len * 4 / size_of::<T>().max(4);
        let bound = 1 + case.noise.below(2 * len + 1);
        let indices: Vec<u32> = (0..len).map(|_| case.noise.below(bound) as u32).collect();
        let (uploaded, (mut table, at_first)) = (case.upload(&indices)?, case.output::<T>(bound)?);
        let (mut picked, _) = case.output(len)?;
        gather(
            case.scratch(scratch::gather(&case.stream))?.on(),
            table.read(),
            uploaded.read(),
            picked.write(),
        )?;
        picked.expect(&indices.iter().map(|&at| at_first[at as usize]).collect::<Vec<_>>())?;

        let values = case.noise.values::<T>(len, Texture::Random);
        let mut scratch = case.scratch(scratch::scatter::<T>(&case.stream, bound))?;
        scatter(scratch.on(), case.upload(&values)?.read(), uploaded.read(), table.write())?;
        let mut allowed = vec![vec![]; bound];
        indices.iter().zip(values).for_each(|(&at, value)| allowed[at as usize].push(value));
        for ((found, allowed), before) in table.download()?.into_iter().zip(allowed).zip(at_first) {
            assert!(allowed.contains(&found) || allowed.is_empty() && found == before, "{found:?}");
        }
        Ok(())
    });
}

for_types!(moves: moves(Reach::Tiny): u8, i16, u32, u64, u128, padded = Affine, odd = Odd, row = [u32; 300]);

#[test]
fn bad_indices_are_named_and_passed_over() -> Result<()> {
    let stream = stream();
    let (values, mut output) = (stream.upload(&[10u32, 20, 30])?, stream.zeros::<u32>(3)?);
    gather(&stream, &values, &stream.upload(&[2, -1, 0])?, &mut output)?;
    refused(
        stream.download(&output),
        BadData,
        &["`gather` found -1 at `indices[1]`", "input has 3"],
    );
    assert_eq!(stream.download(&output)?, [30, 0, 10]);

    scatter(&stream, &values, &stream.upload(&[1, 0, u64::MAX])?, &mut output)?;
    refused(
        stream.synchronize(),
        BadData,
        &["18446744073709551615 at `indices[2]`", "output has 3"],
    );
    assert_eq!(stream.download(&output)?, [20, 10, 10]);

    let (nothing, mut many) = (stream.zeros::<u32>(0)?, stream.zeros::<u32>(50_000)?);
    gather(&stream, &nothing, &stream.zeros::<u32>(50_000)?, &mut many)?;
    refused(stream.synchronize(), BadData, &["found 0 at", "input has 0"]);
    stream.synchronize()
}

/// A buffer that a gather with a bad index has written.
fn spoil(stream: &Stream) -> Result<Buffer<u32>> {
    let (zero, mut output) = (stream.zeros::<u32>(1)?, stream.zeros::<u32>(1)?);
    let mut index = stream.alloc(1)?;
    stream.fill(&mut index, 7u32)?;
    gather(stream, &zero, &index, &mut output)?;
    Ok(output)
}

#[test]
fn every_way_of_waiting_reports_it_once_for_each_stream() -> Result<()> {
    type Wait = fn(&Stream, &Buffer<u32>) -> Result<()>;
    let on_its_own_stream: [Wait; 4] = [
        |stream, output| reduce(stream, output, Sum).map(drop),
        |stream, _| stream.record()?.synchronize(),
        |stream, _| {
            while !stream.is_idle()? {}
            Ok(())
        },
        |stream, output| {
            let mut pinned = stream.device().pinned(1)?;
            stream.copy(output, &mut pinned)?;
            pinned.read().map(drop)
        },
    ];
    let on_others: [Wait; 2] = [
        |stream, output| stream.device().new_stream()?.download(output).map(drop),
        |stream, output| {
            let (middle, mut copy) = (stream.device().new_stream()?, stream.alloc(1)?);
            middle.copy(output, &mut copy)?;
            let last = stream.device().new_stream()?;
            last.download(&copy).map(drop).inspect_err(|_| last.synchronize().unwrap())
        },
    ];
    for wait in on_its_own_stream {
        let stream = stream();
        refused(wait(&stream, &spoil(&stream)?), BadData, &["found 7"]);
        stream.synchronize()?;
    }
    for wait in on_others {
        let stream = stream();
        refused(wait(&stream, &spoil(&stream)?), BadData, &["found 7"]);
        refused(stream.synchronize(), BadData, &["found 7"]);
        stream.synchronize()?;
    }
    Ok(())
}

#[test]
fn a_stream_that_only_gets_the_same_memory_from_the_pool_is_not_told() -> Result<()> {
    let device = warpglass::VirtualOptions::new().pool(true).open()?;
    let (stream, other) = (device.new_stream()?, device.new_stream()?);
    // With so many of their size idle, the pool hands out one that is still in use.
    drop([spoil(&stream)?, spoil(&stream)?, spoil(&stream)?]);
    let allocations = device.memory_usage()?.driver_allocations;
    assert_eq!(other.download(&other.zeros::<u32>(1)?)?, [0]);
    assert_eq!(device.memory_usage()?.driver_allocations, allocations);
    refused(stream.synchronize(), BadData, &["found 7"]);
    Ok(())
}

#[test]
fn an_unrelated_stream_is_not_told_and_a_graph_is_heard_at_each_replay() -> Result<()> {
    let device = crate::support::strict(0);
    let (stream, other) = (device.new_stream()?, device.new_stream()?);
    let graph = device.capture(|stream| spoil(stream).map(drop))?;
    spoil(&stream)?;
    other.synchronize()?;
    refused(stream.synchronize(), BadData, &["found 7"]);
    stream.replay(&graph)?;
    refused(stream.synchronize(), BadData, &["found 7"]);
    stream.replay(&graph)?;
    drop(graph);
    refused(stream.synchronize(), BadData, &["found 7"]);
    stream.synchronize()
}

#[test]
fn a_stream_that_only_runs_the_same_kernel_is_not_told() -> Result<()> {
    let device = crate::support::strict(0);
    let (stream, other) = (device.new_stream()?, device.new_stream()?);
    let spoilt = spoil(&stream)?;
    // It takes the place of any stream that loading the kernel has used.
    let follower = device.new_stream()?;
    follower.copy(&spoilt, &mut follower.alloc(1)?)?;
    let zero = other.zeros::<u32>(1)?;
    gather(&other, &zero, &zero, &mut other.alloc(1)?)?;
    other.synchronize()?;
    refused(stream.synchronize(), BadData, &["found 7"]);
    Ok(())
}

#[test]
fn a_stream_that_only_uses_what_another_made_before_the_bad_data_is_not_told() -> Result<()> {
    let device = crate::support::strict(0);
    let [stream, middle, last] = [(); 3].map(|()| device.new_stream().unwrap());
    let (earlier, mut later) = (middle.zeros::<u32>(1)?, middle.alloc(1)?);
    middle.copy(&spoil(&stream)?, &mut later)?;
    assert_eq!(last.download(&earlier)?, [0]);
    refused(last.download(&later), BadData, &["found 7"]);
    Ok(())
}

#[test]
fn the_error_of_a_dropped_stream_goes_to_the_device_and_not_to_a_new_stream() -> Result<()> {
    let device = crate::support::strict(0);
    spoil(&device.new_stream()?)?;
    device.new_stream()?.synchronize()?;
    refused(device.synchronize(), BadData, &["found 7"]);
    device.synchronize()
}
