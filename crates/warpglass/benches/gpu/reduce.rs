//! `reduce` beside CUB and Thrust, and the sweep behind its tuning table.

use std::fmt::Debug;
use std::time::Duration;

use warpglass::algo::{Max, Min, Operator, Sum, reduce, reduce_into};
use warpglass::{Buffer, Device, DevicePtr, DeviceType, LaunchConfig, Source, Stream, bf16};

use crate::measure::{Timing, on_device, on_host, race};
use crate::peers::{Peers, SumToHost};
use crate::{Outcome, verdict};

const LARGE: usize = 1 << 28;
const SMALL: usize = 1 << 20;
/// Launches between two events, so that the host's time to submit the first counts for little.
const REPEATS: u32 = 10;

/// Floats spread evenly over 0 to 1, on both sides.
pub struct Input {
    stream: Stream,
    host: Vec<f32>,
    device: Buffer<f32>,
}

impl Input {
    pub fn new(device: &Device) -> Outcome<Self> {
        let mut state = 1u64;
        let next = |_| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 40) as f32 / (1 << 24) as f32
        };
        let (stream, host) = (device.new_stream()?, (0..LARGE).map(next).collect::<Vec<_>>());
        Ok(Self { device: stream.upload(&host)?, stream, host })
    }

    /// A check that a value is the sum of the first `len`.
    fn checker(&self, len: usize) -> impl Fn(f32) + use<> {
        let exact: f64 = self.host[..len].iter().map(|&value| f64::from(value)).sum();
        move |sum| assert!((f64::from(sum) / exact - 1.).abs() < 1e-6, "{sum} is not {exact}")
    }

    fn address(&self) -> u64 {
        // SAFETY: the peers only read it, and wait for their work before they return.
        unsafe { self.device.as_slice().device_ptr() }.address()
    }

    pub fn on_the_device(&self, peers: &Peers) -> Outcome<bool> {
        let (stream, check) = (&self.stream, self.checker(LARGE));
        let mut out = stream.alloc::<f32>(1)?;
        let [cub, ours] = race(
            100,
            [
                &mut || {
                    let mut ms = 0.;
                    // SAFETY: the buffer has that many floats.
                    check(unsafe {
                        (peers.cub_sum_timed)(self.address(), LARGE as _, REPEATS as _, &mut ms)
                    });
                    Ok(Duration::from_secs_f64(f64::from(ms) / 1e3) / REPEATS)
                },
                &mut || {
                    stream.fill(&mut out, f32::NAN)?;
                    let time = on_device(stream, REPEATS, || {
                        reduce_into(stream, &self.device, Sum, &mut out)
                    });
                    check(stream.download(&out)?[0]);
                    time
                },
            ],
        )?;
        println!("\nThe device's time to sum 2^28 f32");
        println!("  cub::DeviceReduce     {cub}  {:.0} GB/s", bandwidth(cub.median));
        println!("  warpglass             {ours}  {:.0} GB/s", bandwidth(ours.median));
        let speed = cub.median / ours.median;
        Ok(verdict(speed >= 0.99, &format!("{speed:.3} times CUB's speed; at least 0.99")))
    }

    /// One round of a peer that sums to the host.
    fn peer_round(&self, sum: SumToHost) -> impl FnMut() -> warpglass::Result<Duration> + use<> {
        let (address, check) = (self.address(), self.checker(SMALL));
        move || {
            on_host(REPEATS, || {
                // SAFETY: the buffer has that many floats.
                check(unsafe { sum(address, SMALL as _) });
                Ok(())
            })
        }
    }

    /// Thrust allocates and frees its scratch in every call. While some other small allocation
    /// lives, the driver carves that from a block that it already has, which is much quicker. This
    /// times it with none, and so must come first.
    pub fn thrust_alone(&self, peers: &Peers) -> Outcome<Timing> {
        let [timing] = race(100, [&mut self.peer_round(peers.thrust_sum_to_host)])?;
        Ok(timing)
    }

    pub fn to_the_host(&self, peers: &Peers, alone: &Timing) -> Outcome<bool> {
        let (input, check) = (self.device.slice(..SMALL)?, self.checker(SMALL));
        let mut round = || on_host(REPEATS, || reduce(&self.stream, input, Sum).map(&check));
        let [mut thrust, mut cub] =
            [peers.thrust_sum_to_host, peers.cub_sum_to_host].map(|sum| self.peer_round(sum));
        let [thrust, cub, ours] = race(500, [&mut thrust, &mut cub, &mut round])?;
        println!("\nThe host's time to get the sum of 2^20 f32");
        println!("  thrust::reduce, alone {alone}");
        println!("  beside small buffers  {thrust}");
        println!("  CUB, scratch ready    {cub}");
        println!("  warpglass             {ours}  {} heap allocations", ours.allocations);
        let (speed, beside) = (alone.median / ours.median, thrust.median / ours.median);
        let claim = format!("{speed:.1} times the speed of Thrust alone; at least 4");
        let met = verdict(speed >= 4., &claim);
        println!(
            "  {beside:.1} times Thrust beside small buffers, {:.1} times CUB",
            cub.median / ours.median
        );
        Ok(met)
    }

    pub fn other_types(&self) -> Outcome<()> {
        println!("\nThe device's time for the same 1 GiB as other types");
        let words = || self.host.iter().map(|value| value.to_bits());
        let halves = || words().flat_map(|word| [word as u16, (word >> 16) as u16]);
        let pairs = self
            .host
            .chunks(2)
            .map(|p| u64::from(p[0].to_bits()) | u64::from(p[1].to_bits()) << 32);
        self.time::<u8, _>("u8 sum", Sum, words().flat_map(u32::to_le_bytes).map(u64::from).sum())?;
        self.time::<i16, _>(
            "i16 min",
            Min,
            halves().fold(i16::MAX, |min, half| min.min(half as i16)),
        )?;
        let greatest = halves().map(|half| bf16::from_bits(half).to_f32()).fold(0., f32::max);
        self.time::<bf16, _>("bf16 max", Max, bf16::from_f32(greatest))?;
        self.time::<i32, _>("i32 sum", Sum, words().map(i64::from).sum())?;
        self.time::<u64, _>("u64 max", Max, pairs.fold(0, u64::max))
    }

    fn time<T: DeviceType, Op>(&self, name: &str, operator: Op, expected: Op::Output) -> Outcome<()>
    where
        Op: Operator<T, Output: PartialEq + Debug> + Copy,
    {
        let (stream, input) = (&self.stream, self.device.as_slice().cast::<T>()?);
        let mut out = stream.zeros(1)?;
        let mut round =
            || on_device(stream, REPEATS, || reduce_into(stream, input, operator, &mut out));
        let [timing] = race(20, [&mut round])?;
        assert_eq!(stream.download(&out)?, [expected]);
        println!("  {name:21} {timing}  {:.0} GB/s", bandwidth(timing.median));
        Ok(())
    }

    /// Times the kernel itself in each shape that `tuning.rs` could give it.
    pub fn sweep(&self) -> Outcome<()> {
        const BLOCKS: [u32; 7] = [1, 2, 4, 8, 16, 32, 64];
        let (stream, device) = (&self.stream, self.stream.device());
        let most_blocks = (64 * device.info().multiprocessors) as usize;
        let (mut scratch, mut out) = (stream.zeros::<u64>(most_blocks)?, stream.zeros::<f32>(1)?);
        for len in [LARGE, LARGE / 8] {
            println!("\nMicroseconds to sum {len} f32, by blocks for each multiprocessor");
            println!("threads loads {}", BLOCKS.map(|blocks| format!("{blocks:7}")).concat());
            let (input, check) = (self.device.slice(..len)?, self.checker(len));
            for (threads, loads) in
                [256, 512, 1024].into_iter().flat_map(|t| [2, 4, 8].map(|l| (t, l)))
            {
                let types = ["INPUT", "OUTPUT", "WIDE", "TOTAL"];
                let source = Source::new(include_str!("../../src/algo/reduce/kernel.cu"))
                    .header("platform.cuh", include_str!("../../src/algo/platform.cuh"))
                    .option("--device-int128")
                    .define("OPERATOR", "Sum")
                    .define("THREADS", threads)
                    .define("LOADS", loads);
                let source =
                    types.into_iter().fold(source, |source, name| source.define(name, "float"));
                let kernel = device.compile(source)?.kernel("reduce")?;
                print!("{threads:7} {loads:5} ");
                for blocks in BLOCKS {
                    let tiles = len as u32 / (4 * threads * loads);
                    let config = LaunchConfig::new(
                        tiles.min(blocks * device.info().multiprocessors),
                        threads,
                    );
                    let mut launch = || {
                        let args = (input, len, &mut scratch, &mut out, DevicePtr::<u64>::NULL);
                        // SAFETY: `scratch` has room for the largest grid.
                        unsafe { stream.launch(&kernel, config, args) }
                    };
                    let [timing] = race(9, [&mut || on_device(stream, REPEATS, &mut launch)])?;
                    check(stream.download(&out)?[0]);
                    print!("{:7.1}", timing.median);
                }
                println!();
            }
        }
        Ok(())
    }
}

fn bandwidth(microseconds: f64) -> f64 {
    (4 * LARGE) as f64 / microseconds / 1e3
}
