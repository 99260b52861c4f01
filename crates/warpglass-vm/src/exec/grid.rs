//! Decides which host threads run a grid's blocks. The outcome depends on the seed, but not on that.

use std::num::NonZeroUsize;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::Run;
use super::log::Log;
use super::watch::Sink;
use super::waves;
use super::worker::Worker;
use crate::check::GlobalShadow;
use crate::profile;

/// How many blocks that can see each other are resident from the start.
const FIRST_RESIDENTS: u64 = 4;
/// How long a launch must have run before other threads are worth starting.
const ALONE: Duration = Duration::from_micros(300);

/// Takes an empty shadow of global memory if races are checked, and gives it back filled.
pub(super) fn run(
    run: &Run<'_>,
    threads: Option<NonZeroUsize>,
    shadow: Option<Box<GlobalShadow>>,
) -> (Log, Option<Box<GlobalShadow>>) {
    let mut worker = Worker::new(shadow.map_or(Sink::Nowhere, Sink::Now));
    if run.program.communicates {
        together(run, &mut worker);
    } else {
        apart(run, &mut worker, threads);
    }
    (worker.log, if let Sink::Now(shadow) = worker.sink { Some(shadow) } else { None })
}

/// Blocks that can see each other take turns on one thread.
fn together(run: &Run<'_>, worker: &mut Worker) {
    let per_multiprocessor =
        run.kernel.blocks_per_multiprocessor(run.launch.threads(), run.launch.shared_bytes.into());
    let capacity = u64::from(per_multiprocessor.max(1) * profile::MULTIPROCESSORS);
    let residents = if run.launch.cooperative { capacity } else { FIRST_RESIDENTS };
    let capacity = if run.scatter.is_some() { residents } else { capacity };
    worker.run(run, 0..run.launch.blocks(), residents, capacity);
}

fn apart(run: &Run<'_>, worker: &mut Worker, threads: Option<NonZeroUsize>) {
    static CORES: OnceLock<usize> = OnceLock::new();
    let cores =
        || *CORES.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from));
    let mut threads = threads.map_or_else(cores, usize::from).min(1024);
    let (blocks, started) = (run.launch.blocks(), Instant::now());
    let mut next = 0;
    while next < blocks && !worker.log.ended {
        if threads > 1 && blocks - next > 1 && next > 0 && started.elapsed() > ALONE {
            let each = started.elapsed().div_f64(next as f64);
            next = waves::run(run, next..blocks, std::mem::replace(&mut threads, 1), each, worker);
        } else {
            let end = blocks.min(next + (next / 2).clamp(1, 256));
            worker.run(run, next..end, 1, 1);
            next = end;
        }
    }
}
