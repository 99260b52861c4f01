//! Ordering between streams and between host threads.

use std::sync::Mutex;
use std::time::Duration;

use proptest::prelude::*;
use warpglass::algo::{Sum, reduce_into};
use warpglass::{Device, LaunchConfig, Result};

use crate::support::{SLOW_ADD, kernel, once, open, seeded};

#[test]
fn a_reader_waits_for_a_writer_on_another_stream() -> Result<()> {
    let (device, first) = open();
    let (add, second) = (kernel(&device, SLOW_ADD), device.new_stream()?);
    let (one, mut shared) = (first.upload(&[1])?, first.zeros::<i32>(1)?);
    once(&first, &add, (&one, &mut shared, 10, true))?;
    drop(first);
    assert_eq!(second.download(&shared)?, [11]);
    Ok(())
}

#[test]
fn a_writer_waits_for_two_readers() -> Result<()> {
    let (device, writer) = open();
    let (add, readers) = (kernel(&device, SLOW_ADD), [device.new_stream()?, device.new_stream()?]);
    // Each in turn is the slow one, so waiting for only the first or the last reader would show.
    for slow in [0, 1] {
        let (mut shared, mut seen) =
            (writer.upload(&[1])?, [writer.zeros::<i32>(1)?, writer.zeros(1)?]);
        for (index, seen) in seen.iter_mut().enumerate() {
            once(&readers[index], &add, (&shared, seen, 10, index == slow))?;
        }
        writer.fill(&mut shared, 2)?;
        assert_eq!([writer.download(&seen[0])?, writer.download(&seen[1])?], [[11], [11]]);
    }
    Ok(())
}

#[test]
fn memory_dropped_while_another_stream_uses_it_is_not_reused_too_soon() -> Result<()> {
    let (device, owner) = open();
    let (add, user) = (kernel(&device, SLOW_ADD), device.new_stream()?);
    // Enough rounds that the pool must hand out blocks that are still busy, in a size of their own.
    let mut seen: Vec<_> = (0..12).map(|_| owner.zeros::<i32>(1)).collect::<Result<_>>()?;
    for (round, seen) in seen.iter_mut().enumerate() {
        let mut input = owner.alloc::<i32>(77_777)?;
        owner.fill(&mut input, round as i32)?;
        once(&user, &add, (&input, seen, 100, true))?;
    }
    for (round, seen) in seen.iter().enumerate() {
        assert_eq!(owner.download(seen)?, [100 + round as i32]);
    }
    Ok(())
}

#[test]
fn events_order_and_time_work() -> Result<()> {
    let (device, first) = open();
    let (add, second) = (kernel(&device, SLOW_ADD), device.new_stream()?);
    let (one, mut hidden, mut out) =
        (first.upload(&[1])?, first.zeros::<i32>(1)?, first.zeros::<i32>(1)?);
    let untracked = unsafe { hidden.as_slice().device_ptr() };
    let start = first.record()?;
    once(&first, &add, (&one, &mut hidden, 10, true))?;
    let end = first.record()?;
    second.wait(&end)?;
    once(&second, &add, (untracked, &mut out, 100, false))?;
    assert_eq!(second.download(&out)?, [111]);

    assert!(end.has_happened()? && second.is_idle()?);
    assert!(end.elapsed_since(&start)? > Duration::ZERO);
    assert_eq!(start.elapsed_since(&end)?, Duration::ZERO);
    Ok(())
}

#[test]
fn host_threads_share_a_device_a_kernel_and_a_buffer() -> Result<()> {
    let (device, stream) = open();
    let count = kernel(&device, "__global__ void count(int* n, const int* step) { *n += *step; }");
    let (total, step) = (Mutex::new(stream.zeros::<i32>(1)?), stream.upload(&[2])?);
    let work = || -> Result<()> {
        let own = device.new_stream()?;
        for _ in 0..50 {
            let mut scratch = own.alloc::<i32>(1)?;
            own.copy(&step, &mut scratch)?;
            once(&own, &count, (&mut *total.lock().unwrap(), &scratch))?;
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let threads = [(); 4].map(|()| scope.spawn(work));
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })?;
    device.synchronize()?;
    assert_eq!(stream.download(&*total.lock().unwrap())?, [400]);
    Ok(())
}

#[test]
#[ignore = "needs an NVIDIA GPU; the virtual GPU finishes work as it is submitted"]
fn readers_of_one_buffer_overlap_and_nothing_blocks_the_host() {
    let test = "streams::readers_of_one_buffer_overlap_and_nothing_blocks_the_host";
    // Other tests free memory, which makes the driver wait for every stream.
    crate::support::in_child(test, &[], || {
        let device = Device::cuda(0).unwrap();
        let [held, free, writer] = [(); 3].map(|()| device.new_stream().unwrap());
        let source =
            "__global__ void hold(const int* in, const volatile int* gate) { while (!*gate) {} }";
        let (hold, gate) = (kernel(&device, source), device.pinned::<i32>(1).unwrap());
        let mut shared = free.upload(&[5]).unwrap();
        let mut sums = [(); 2].map(|()| free.alloc(1).unwrap());
        let sum = |stream, to: &mut warpglass::Buffer<i64>| {
            reduce_into(stream, &shared, Sum, to).unwrap()
        };
        [&held, &free].into_iter().for_each(|stream| sum(stream, &mut sums[0]));
        device.synchronize().unwrap();
        once(&held, &hold, (&shared, &gate)).unwrap();
        // Nor does one wait for another that runs the same algorithm.
        sum(&held, &mut sums[0]);
        sum(&free, &mut sums[1]);
        assert_eq!(free.download(&sums[1]).unwrap(), [5]);
        assert_eq!(free.download(&shared).unwrap(), [5]);
        writer.fill(&mut shared, 6).unwrap();
        drop(shared);
        assert!(!held.is_idle().unwrap() && !writer.is_idle().unwrap());
        unsafe { gate.as_ptr().cast_mut().write_volatile(1) };
        device.synchronize().unwrap();
    });
}

proptest! {
    #![proptest_config(seeded(8))]

    #[test]
    fn work_spread_over_streams_gives_what_one_stream_would(
        steps in prop::collection::vec((0..3usize, 0..4usize, 1..4usize, 0..8), 1..40),
    ) {
        let (device, _) = open();
        let (add, streams) = (kernel(&device, SLOW_ADD), [(); 3].map(|()| device.new_stream().unwrap()));
        let mut model = [1, 20, 300, 4000];
        let mut buffers = model.map(|value| streams[0].upload(&[value; 32]).unwrap());
        for (stream, to, distance, action) in steps {
            let (stream, from) = (&streams[stream], (to + distance) % 4);
            let [source, target] = buffers.get_disjoint_mut([from, to]).unwrap();
            if action == 0 {
                *target = stream.alloc(32).unwrap();
            }
            if action < 2 {
                stream.copy(&*source, target).unwrap();
                model[to] = model[from];
            } else {
                let args = (&*source, target, action, action == 2);
                unsafe { stream.launch(&add, LaunchConfig::new(1, 32), args) }.unwrap();
                model[to] = model[from] + action;
            }
        }
        for (buffer, value) in buffers.iter().zip(model) {
            prop_assert_eq!(streams[1].download(buffer).unwrap(), [value; 32]);
        }
    }
}
