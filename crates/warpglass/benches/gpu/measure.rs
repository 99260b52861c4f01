//! Taking turns, and medians.

use std::fmt;
use std::time::{Duration, Instant};

use warpglass::{Result, Stream};

use crate::counting_heap;

/// Microseconds for one operation, and what all timed rounds took from Rust's heap.
pub struct Timing {
    pub median: f64,
    quartiles: (f64, f64),
    pub allocations: u64,
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (low, high) = self.quartiles;
        f.pad(&format!("{:8.3} us  (quartiles {low:.3}, {high:.3})", self.median))
    }
}

/// One round of a contestant, giving its time for one operation.
pub type Round<'a> = &'a mut dyn FnMut() -> Result<Duration>;

/// Runs the contestants in turn, each going first equally often, after a tenth as many rounds to
/// warm up. So drift in clocks and temperature falls on all alike.
pub fn race<const N: usize>(rounds: usize, contestants: [Round<'_>; N]) -> Result<[Timing; N]> {
    let warm_up = rounds.div_ceil(10);
    let mut results = [(); N].map(|()| (Vec::with_capacity(rounds), 0));
    for round in 0..warm_up + rounds {
        for index in (0..N).map(|turn| (round + turn) % N) {
            let before = counting_heap::allocations();
            let time = contestants[index]()?;
            if round >= warm_up {
                results[index].1 += counting_heap::allocations() - before;
                results[index].0.push(time.as_secs_f64() * 1e6);
            }
        }
    }
    Ok(results.map(|(mut times, allocations)| {
        times.sort_by(f64::total_cmp);
        let quarter = |n| times[times.len() * n / 4];
        Timing { median: quarter(2), quartiles: (quarter(1), quarter(3)), allocations }
    }))
}

/// The host's time for one call, over `repeats` of them.
#[inline]
pub fn on_host(repeats: u32, mut call: impl FnMut() -> Result<()>) -> Result<Duration> {
    let start = Instant::now();
    (0..repeats).try_for_each(|_| call())?;
    Ok(start.elapsed() / repeats)
}

/// The device's time for the work of one call, over `repeats` of them.
pub fn on_device(
    stream: &Stream,
    repeats: u32,
    mut call: impl FnMut() -> Result<()>,
) -> Result<Duration> {
    let start = stream.record()?;
    (0..repeats).try_for_each(|_| call())?;
    Ok(stream.record()?.elapsed_since(&start)? / repeats)
}
