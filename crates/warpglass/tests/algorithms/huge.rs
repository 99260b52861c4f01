//! More than 2^32 elements. The inputs are made, and the outputs checked, by formulas on the device.

use std::sync::{Mutex, MutexGuard};

use warpglass::algo::*;
use warpglass::{
    Buffer, CppTypes, Device, DeviceType, ErrorKind, LaunchConfig, Result, Slice, Stream,
};

use crate::support::{kernel, refused};

const LEN: usize = (1 << 32) + (1 << 27) + 77;

/// One test at a time has the memory.
struct Gpu(Stream, #[allow(dead_code)] MutexGuard<'static, ()>);

impl Gpu {
    fn take() -> Result<Self> {
        static TURN: Mutex<()> = Mutex::new(());
        let turn = TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        Ok(Self(Device::cuda(0)?.new_stream()?, turn))
    }

    /// Runs `statement` for each `i` below `len`.
    fn each<T: DeviceType>(&self, len: usize, statement: &str, x: Slice<'_, T>) -> Result<u64> {
        let source = format!(
            "using u64 = unsigned long long; using T = {};
             __global__ void each(u64 address, u64 n, u64* wrong) {{
                 T* x = (T*)address;
                 for (u64 i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256) {{ {statement} }}
             }}",
            CppTypes::new().name::<T>()
        );
        let (each, mut wrong) = (kernel(self.0.device(), source), self.0.zeros::<u64>(1)?);
        unsafe {
            self.0.launch(
                &each,
                LaunchConfig::new(4096, 256),
                (x.device_ptr().address(), len, &mut wrong),
            )
        }?;
        Ok(self.0.download(&wrong)?[0])
    }

    fn make<T: DeviceType>(&self, len: usize, formula: &str) -> Result<Buffer<T>> {
        let buffer = self.0.zeros(len)?;
        self.each(len, &format!("x[i] = {formula};"), buffer.as_slice())?;
        Ok(buffer)
    }

    #[track_caller]
    fn expect<'a, T: DeviceType>(&self, x: impl Into<Slice<'a, T>>, condition: &str) -> Result<()> {
        let x = x.into();
        assert_eq!(
            self.each(x.len(), &format!("if (!({condition})) *wrong = i + 1;"), x)?,
            0,
            "{condition}"
        );
        Ok(())
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU with 64 GiB free"]
fn reductions_and_scans() -> Result<()> {
    let gpu = Gpu::take()?;
    let (stream, len) = (&gpu.0, LEN as u64);
    let bytes = gpu.make::<u8>(LEN, "i == n - 5 ? 9 : i == 1ull << 32 ? 1 : 2")?;
    assert_eq!(reduce(stream, bytes.slice(3..)?, Sum)?, 2 * (len - 3) + 6);
    assert_eq!(reduce(stream, &bytes, ArgMin)?, Indexed { index: 1 << 32, value: 1 });
    assert_eq!(reduce(stream, &bytes, ArgMax)?, Indexed { index: LEN - 5, value: 9 });

    let (offsets, mut sums) = (stream.upload(&[1, (1 << 32) + 9, len, len])?, stream.alloc(3)?);
    segmented_reduce(stream, &bytes, &offsets, Sum, &mut sums)?;
    assert_eq!(stream.download(&sums)?, [(2 << 32) + 15, 2 * (len - (1 << 32) - 9) + 7, 0]);

    let mut counts = stream.alloc::<u64>(3)?;
    histogram(stream, &bytes, 1..4, &mut counts)?;
    assert_eq!(stream.download(&counts)?, [1, len - 2, 0]);
    let outcome = histogram(stream, &bytes, 1..4, &mut stream.alloc::<u32>(3)?);
    refused(outcome, ErrorKind::InvalidUse, &["which `u32` cannot hold"]);

    let mut running = stream.alloc::<u64>(LEN)?;
    exclusive_scan(stream, (&bytes, &mut running), 0, Sum)?;
    gpu.expect(&running, "x[i] == 2 * i - (i > 1ull << 32) + 7 * (i > n - 5)")
}

#[test]
#[ignore = "needs an NVIDIA GPU with 64 GiB free"]
fn selections_and_runs() -> Result<()> {
    let gpu = Gpu::take()?;
    let (stream, mut count) = (&gpu.0, 0);
    let (bytes, mut output, mut rest) =
        (gpu.make::<u8>(LEN, "i")?, stream.alloc(LEN)?, stream.alloc(LEN)?);
    partition(stream, &bytes, 1.., &mut output, &mut rest, &mut count)?;
    assert_eq!(count, LEN - LEN.div_ceil(256));
    gpu.expect(output.slice(..count)?, "x[i] == 1 + i % 255")?;
    gpu.expect(rest.slice(..LEN - count)?, "x[i] == 0")?;
    unique(stream, &bytes, &mut output, &mut count)?;
    assert_eq!(count, LEN);
    gpu.expect(&output, "x[i] == i % 256")?;

    let ones = gpu.make::<u8>(LEN, "1")?;
    reduce_by_key(stream, &bytes, &ones, Max, &mut output, &mut rest, &mut count)?;
    assert_eq!(count, LEN);
    gpu.expect(&output, "x[i] == i % 256").and(gpu.expect(&rest, "x[i] == 1"))?;
    let mut lengths = stream.alloc::<u64>(1)?;
    run_length_encode(stream, &ones, &mut output, &mut lengths, &mut count)?;
    assert_eq!((count, stream.download(&lengths)?[0]), (1, LEN as u64));

    let (values, mut sums) = (gpu.make::<i32>(1 << 31, "1")?, stream.alloc(1)?);
    reduce_by_key(
        stream,
        ones.slice(..1 << 31)?,
        &values,
        Sum,
        &mut output,
        &mut sums,
        &mut count,
    )?;
    assert_eq!((count, stream.download(&sums)?[0]), (1, 2_147_483_648));
    Ok(())
}

#[test]
#[ignore = "needs an NVIDIA GPU with 64 GiB free"]
fn sorts_and_searches() -> Result<()> {
    const EACH: usize = (1 << 16) + 1001;
    let gpu = Gpu::take()?;
    // Each round has every key once, and its number as the value.
    let (stream, len) = (&gpu.0, EACH << 16);
    let unsorted = gpu.make::<u16>(len, "i * 40503 + (i >> 16)")?;
    let (rounds, mut keys, mut values) =
        (gpu.make::<u8>(len, "i >> 16")?, stream.alloc(len)?, stream.alloc(len)?);
    let (in_order, stably) = (format!("x[i] == i / {EACH}"), format!("x[i] == i % {EACH} % 256"));
    merge_sort_pairs(stream, (&unsorted, &mut keys), (&rounds, &mut values), Ascending)?;
    gpu.expect(&keys, &in_order).and(gpu.expect(&values, &stably))?;
    stream.copy(&unsorted, &mut keys).and(stream.copy(&rounds, &mut values))?;
    sort_pairs(stream, &mut keys, &mut values, Ascending)?;
    gpu.expect(&keys, &in_order).and(gpu.expect(&values, &stably))?;

    let (needles, mut positions) = (gpu.make::<u16>(1 << 16, "i")?, stream.alloc::<u64>(1 << 16)?);
    lower_bound(stream, &keys, &needles, Ascending, &mut positions)?;
    gpu.expect(&positions, &format!("x[i] == i * {EACH}"))?;
    let mut found = stream.alloc(1 << 16)?;
    gather(stream, &keys, &positions, &mut found)?;
    gpu.expect(&found, "x[i] == i")
}

#[test]
#[ignore = "needs an NVIDIA GPU with 64 GiB free"]
fn moves() -> Result<()> {
    let gpu = Gpu::take()?;
    let (stream, backwards) = (&gpu.0, gpu.make::<u64>(LEN, "n - 1 - i")?);
    let (bytes, mut output) = (gpu.make::<u8>(LEN, "i % 251")?, stream.zeros(LEN)?);
    gather(stream, &bytes, &backwards, &mut output)?;
    gpu.expect(&output, "x[i] == (n - 1 - i) % 251")?;
    stream.fill(&mut output, 0)?;
    scatter(stream, &bytes, &backwards, &mut output)?;
    gpu.expect(&output, "x[i] == (n - 1 - i) % 251")
}
