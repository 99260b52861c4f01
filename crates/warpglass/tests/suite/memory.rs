//! Buffers, slices, pinned memory and the pool.

use proptest::prelude::*;
use warpglass::ErrorKind::{InvalidUse, OutOfMemory};
use warpglass::{Device, DeviceType, Result};

use crate::support::{SLOW_ADD, in_child, kernel, once, open, refused, seeded};

#[test]
fn slices_are_copied_between_host_pinned_and_device_memory() -> Result<()> {
    let (device, stream) = open();
    let (source, mut back) = (device.pinned_from(&[1, 2, 3, 4])?, device.pinned::<i32>(4)?);
    let mut buffer = stream.zeros::<i32>(6)?;
    stream.copy(source.slice(1..)?, buffer.slice_mut(..3)?)?;
    let (front, rest) = buffer.as_slice_mut().split_at(3)?;
    stream.copy(front, rest)?;
    stream.write(&[9], buffer.slice_mut(4..=4)?)?;
    stream.copy(buffer.slice(3..)?, back.slice_mut(1..)?)?;
    assert_eq!(*back.read()?, [0, 2, 9, 4]);

    stream.copy(&source, &mut back)?;
    let mut host = [0; 2];
    stream.read(back.slice(2..)?, &mut host)?;
    assert_eq!(host, [3, 4]);
    stream.fill(&mut back, 0x0102_0304)?;
    assert_eq!(*back.read()?, [0x0102_0304; 4]);
    Ok(())
}

#[test]
fn a_copy_of_many_pieces_arrives_whole() -> Result<()> {
    let (_, stream) = open();
    let values: Vec<u64> = (0..(9 << 20) + 3).collect();
    assert!(stream.download(&stream.upload(&values)?)? == values);
    Ok(())
}

#[test]
fn empty_buffers_work() -> Result<()> {
    let (device, stream) = open();
    let (mut empty, pinned) = (stream.zeros::<f64>(0)?, device.pinned::<f64>(0)?);
    stream.copy(&pinned, &mut empty)?;
    stream.fill(&mut empty, 1.)?;
    assert!(stream.download(&empty)?.is_empty() && pinned.read()?.is_empty());
    assert_eq!(stream.download(&stream.upload(&[[0u8; 0]; 3])?)?.len(), 3);
    Ok(())
}

#[test]
fn bad_ranges_lengths_and_casts_are_errors() {
    let (_, stream) = open();
    let (mut four, three) = (stream.zeros::<u8>(4).unwrap(), stream.zeros::<u8>(3).unwrap());
    refused(four.slice(2..5), InvalidUse, &["2..5 does not lie within 4 elements"]);
    refused(four.slice(5..), InvalidUse, &["5..4"]);
    refused(four.slice_mut(..=usize::MAX), InvalidUse, &["18446744073709551616"]);
    refused(four.as_slice_mut().split_at(5), InvalidUse, &["0..5"]);
    refused(stream.copy(&three, &mut four), InvalidUse, &["3 elements into 4", "`..3`"]);
    refused(stream.write(&[0; 5], &mut four), InvalidUse, &["5 elements into 4"]);
    refused(stream.read(&four, &mut [0; 3]), InvalidUse, &["4 elements into 3"]);
    refused(three.as_slice().cast::<u16>(), InvalidUse, &["3 bytes", "`u16`"]);
    refused(four.slice(1..3).unwrap().cast::<u16>(), InvalidUse, &["the address of 2"]);
}

#[test]
fn an_absurd_allocation_is_refused_and_harms_nothing() {
    let (device, stream) = open();
    let cases = [
        (stream.alloc::<u8>(1 << 50).err(), 1 << 50, "cannot allocate 1.0 PiB on "),
        (stream.zeros::<u8>(usize::MAX).err(), usize::MAX, "are free"),
        (stream.alloc::<f64>(usize::MAX / 2).err(), usize::MAX, "wrapped round"),
        (device.pinned::<u8>(1 << 50).err(), 1 << 50, "cannot allocate 1.0 PiB on the host"),
    ];
    for (error, bytes, phrase) in cases {
        let error = error.unwrap();
        assert!(matches!(error.kind(), OutOfMemory { requested, .. } if requested == bytes));
        assert!(error.to_string().contains(phrase), "{error}");
    }
    assert_eq!(stream.download(&stream.upload(&[1]).unwrap()).unwrap(), [1]);
}

#[test]
fn the_host_waits_for_work_on_pinned_memory() -> Result<()> {
    let (device, stream) = open();
    let add = kernel(&device, SLOW_ADD);
    let (mut input, mut output) = (device.pinned_from(&[1])?, device.pinned::<i32>(1)?);
    once(&stream, &add, (&input, &mut output, 10, true))?;
    input.write()?[0] = 2;
    assert_eq!(*output.read()?, [11]);

    let mut buffer = stream.zeros::<i32>(1)?;
    once(&stream, &add, (&input, &mut buffer, 10, true))?;
    drop(input);
    stream.copy(&buffer, &mut output)?;
    assert_eq!(*output.read()?, [12]);
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
#[repr(C)]
struct Padded {
    small: u8,
    large: u64,
}

fn check_fill<T: DeviceType + PartialEq + std::fmt::Debug>(
    old: T,
    new: T,
    start: usize,
    len: usize,
) {
    let (_, stream) = open();
    let mut expected = vec![old; start + len + 2];
    let mut buffer = stream.upload(&expected).unwrap();
    stream.fill(buffer.slice_mut(start..start + len).unwrap(), new).unwrap();
    expected[start..start + len].fill(new);
    assert_eq!(stream.download(&buffer).unwrap(), expected);
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn a_fill_sets_its_slice_and_nothing_else(bits: u64, start in 0..5usize, len in 0..70usize) {
        check_fill(1, bits as u8, start, len);
        check_fill(1, bits as u16, start, len);
        check_fill(1, bits as u32, start, len);
        check_fill(1, bits, start, len);
        check_fill([1; 3], [bits as u8, 2, 3], start, len);
        check_fill([1; 4], [bits as u8, 2, 3, 4], start, len);
        check_fill([1; 2], [bits as u32; 2], start, len);
        check_fill(Padded { small: 1, large: 1 }, Padded { small: 2, large: bits }, start, len);
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU; the virtual GPU has no pool"]
fn the_pool_reuses_memory_and_gives_it_back_when_it_runs_out() {
    let test = "memory::the_pool_reuses_memory_and_gives_it_back_when_it_runs_out";
    in_child(test, &[], || {
        let device = Device::cuda(0).unwrap();
        let (stream, usage) = (device.stream(), || device.memory_usage().unwrap());
        for len in (1_000_000..1_040_000).step_by(400) {
            stream.zeros::<u8>(len).unwrap();
        }
        assert_eq!((usage().driver_allocations, usage().in_use, usage().pooled), (1, 0, 1 << 20));

        let free = usage().free;
        drop(stream.alloc::<u8>(free / 2).unwrap());
        let most = stream.alloc::<u8>(free / 4 * 3).unwrap();
        assert_eq!(usage().pooled, 0);
        assert!(matches!(stream.alloc::<u8>(free / 2).unwrap_err().kind(), OutOfMemory { .. }));
        drop(most);
        device.trim();
        assert_eq!((usage().in_use, usage().pooled), (0, 0));
    });
}

#[test]
fn what_the_host_leaves_in_a_pinned_structs_padding_is_never_seen() -> Result<()> {
    #[derive(Clone, Copy, DeviceType)]
    #[repr(C)]
    struct Inner {
        wide: u16,
        narrow: u8,
    }

    #[derive(Clone, Copy, DeviceType)]
    #[repr(C, align(16))]
    struct Outer {
        tag: u8,
        inner: [Inner; 2],
    }

    let (device, stream) = open();
    let mut pinned = device.pinned::<Outer>(3)?;
    let expected = [[7, 0, 7, 7, 7, 0, 7, 7, 7, 0, 0, 0, 0, 0, 0, 0]; 3];
    for forgets in [false, true] {
        let mut guard = pinned.write()?;
        // As an assignment may, which copies a value's padding along with it.
        unsafe { guard.as_mut_ptr().write_bytes(7, 3) };
        if forgets {
            std::mem::forget(guard);
            refused(stream.download(&pinned).map(drop), InvalidUse, &["drop the guard"]);
            guard = pinned.write()?;
        }
        drop(guard);
        assert_eq!(stream.download(pinned.as_slice().cast::<[u8; 16]>()?)?, expected);
    }
    Ok(())
}
