//! Capture and replay.

use warpglass::ErrorKind::{InvalidUse, TypeMismatch};
use warpglass::Result;

use crate::support::{SLOW_ADD, kernel, once, open, refused};

#[test]
fn nothing_runs_until_a_replay_and_each_replay_reads_afresh() -> Result<()> {
    let (device, stream) = open();
    let add = kernel(&device, SLOW_ADD);
    let (mut input, mut output) = (device.pinned_from(&[1])?, device.pinned::<i32>(1)?);
    let graph = device.capture(|stream| {
        let (mut a, mut b) = (stream.alloc::<i32>(1)?, stream.zeros::<i32>(1)?);
        stream.copy(&input, &mut a)?;
        once(stream, &add, (&a, &mut b, 10, true))?;
        stream.copy(&b, &mut output)
    })?;
    assert_eq!(*output.read()?, [0]);
    for value in [5, 6] {
        input.write()?[0] = value;
        stream.replay(&graph)?;
        assert_eq!(*output.read()?, [value + 10]);
    }
    Ok(())
}

#[test]
fn a_graph_keeps_alive_what_it_uses() -> Result<()> {
    let (device, stream) = open();
    let mut out = stream.zeros::<i32>(1)?;
    let graph = device.capture(|stream| {
        let (add, input) = (kernel(&device, SLOW_ADD), stream.upload(&[7])?);
        once(stream, &add, (&input, &mut out, 10, true))
    })?;
    let squatters: Vec<_> = (0..8).map(|_| stream.upload(&[-1])).collect::<Result<_>>()?;
    stream.replay(&graph)?;
    drop(graph);
    assert_eq!(stream.download(&out)?, [17]);
    squatters.iter().for_each(|buffer| assert_eq!(stream.download(buffer).unwrap(), [-1]));
    Ok(())
}

#[test]
fn a_replay_is_ordered_like_any_other_work() -> Result<()> {
    let (device, first) = open();
    let (add, second) = (kernel(&device, SLOW_ADD), device.new_stream()?);
    let (one, mut input, mut output) =
        (first.upload(&[1])?, first.zeros::<i32>(1)?, first.zeros::<i32>(1)?);
    let graph = device.capture(|stream| once(stream, &add, (&input, &mut output, 100, true)))?;
    once(&first, &add, (&one, &mut input, 10, true))?;
    second.replay(&graph)?;
    first.fill(&mut input, 0)?;
    assert_eq!(first.download(&output)?, [111]);
    Ok(())
}

#[test]
fn graphs_nest_and_may_be_empty() -> Result<()> {
    let (device, stream) = open();
    let count = kernel(&device, "__global__ void count(long long* n) { n[1] += n[0]; }");
    let mut n = stream.zeros::<i64>(2)?;
    let (empty, inner) =
        (device.capture(|_| Ok(()))?, device.capture(|s| once(s, &count, (&mut n,)))?);
    let outer = device.capture(|stream| {
        stream.fill(&mut n, 1 << 40)?;
        [&inner, &empty, &inner].into_iter().try_for_each(|graph| stream.replay(graph))
    })?;
    stream.replay(&empty)?;
    drop(inner);
    stream.replay(&outer)?;
    assert_eq!(stream.download(&n)?, [1 << 40, 3 << 40]);
    Ok(())
}

#[test]
fn what_a_graph_cannot_hold_is_refused_and_the_capture_goes_on() -> Result<()> {
    let (device, stream) = open();
    let (add, mut buffer) = (kernel(&device, SLOW_ADD), stream.zeros::<i32>(1)?);
    let mut escaped = None;
    let graph = device.capture(|stream| {
        refused(stream.synchronize(), InvalidUse, &["cannot wait on a stream that captures"]);
        refused(stream.download(&buffer), InvalidUse, &["cannot read results", "PinnedBuffer"]);
        refused(stream.record(), InvalidUse, &["cannot record an event"]);
        refused(once(stream, &add, ()), TypeMismatch, &["takes 4 arguments"]);
        escaped = Some(stream.clone());
        stream.fill(&mut buffer, 3)
    })?;
    refused(escaped.unwrap().fill(&mut buffer, 4), InvalidUse, &["the capture has ended"]);
    stream.replay(&graph)?;
    assert_eq!(stream.download(&buffer)?, [3]);
    Ok(())
}

#[test]
fn a_replay_cannot_race_with_the_hosts_view_of_pinned_memory() -> Result<()> {
    let (device, stream) = open();
    let (mut from, mut to) = (device.pinned_from(&[1])?, device.pinned::<i32>(1)?);
    let graph = device.capture(|stream| stream.copy(&from, &mut to))?;
    let reading = to.read()?;
    refused(stream.replay(&graph), InvalidUse, &["drop the guard"]);
    drop(reading);
    let writing = from.write()?;
    refused(stream.replay(&graph), InvalidUse, &["drop the guard"]);
    drop(writing);

    let also_reading = from.read()?;
    stream.replay(&graph)?;
    assert_eq!(*to.read()?, *also_reading);
    Ok(())
}
