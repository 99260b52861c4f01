//! Runs blocks that cannot see each other on several host threads, with the outcome of one.
//!
//! The grid is taken in waves of a few milliseconds, and a wave in chunks that the threads share
//! out. While races are checked, a chunk only lists its accesses to global memory and saves what it
//! overwrites. If no two chunks of a wave conflict, their order made no difference, and the lists are
//! checked in order while the next wave runs. If two do, the wave is undone and one thread goes on.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::Run;
use super::log::Log;
use super::worker::Worker;
use crate::check::{self, GlobalShadow, Layout, View};

/// How long a chunk should take, and how many each thread gets in a wave.
const CHUNK: Duration = Duration::from_micros(250);
const CHUNKS_EACH: u64 = 12;
/// A chunk that lists more accesses than this gives up, as its list would outgrow the cache.
const MAX_RUNS: usize = 1 << 18;

/// Where a worker's accesses to global memory go.
pub(super) enum Sink {
    Nowhere,
    Now(Box<GlobalShadow>),
    Later(Trace),
}

/// What one chunk did to global memory.
#[derive(Default)]
pub(super) struct Trace {
    pub runs: Vec<(check::Run, View)>,
    /// An allocation's address, a line of it, and the bytes that were first written.
    pub initialized: Vec<(u64, u64, u128)>,
    /// Set if it did something that cannot be undone in any order, and left that out.
    pub needs_order: bool,
    /// The host address and size of each write, and a time between its saving and its writing.
    writes: Vec<(usize, u8, Instant)>,
    old_bytes: Vec<u8>,
    /// The addresses that were read, and those that were written, sorted and merged.
    extents: [Vec<Range<u64>>; 2],
}

impl Trace {
    /// Saves the bytes that are about to be overwritten.
    ///
    /// # Safety
    ///
    /// They must be valid for reads and writes until the launch ends.
    #[inline]
    pub unsafe fn save(&mut self, places: impl Iterator<Item = (*mut u8, u8)> + Clone) {
        for (start, bytes) in places.clone() {
            let length = self.old_bytes.len();
            self.old_bytes.reserve(bytes.into());
            // SAFETY: the caller vouches for the source, and the room has been reserved.
            unsafe {
                start.copy_to_nonoverlapping(self.old_bytes.as_mut_ptr().add(length), bytes.into());
                self.old_bytes.set_len(length + usize::from(bytes));
            }
        }
        // Of two threads' writes to one byte, the one with the earlier time saved what was first there.
        let now = Instant::now();
        self.writes.extend(places.map(|(start, bytes)| (start as usize, bytes, now)));
    }

    pub fn gives_up(&self) -> bool {
        self.needs_order || self.runs.len() > MAX_RUNS
    }

    fn clear(&mut self) {
        self.runs.clear();
        self.initialized.clear();
        self.writes.clear();
        self.old_bytes.clear();
        self.extents.iter_mut().for_each(Vec::clear);
    }

    fn summarize(&mut self, layout: &Layout) {
        // An operation's next access mostly starts where its last one ended.
        let mut latest = [usize::MAX; 64];
        for (run, _) in &self.runs {
            let (extents, end) = (
                &mut self.extents[usize::from(layout.writes(run.record))],
                run.address + u64::from(run.bytes),
            );
            let latest = &mut latest[layout.op(run.record) % 64];
            match extents
                .get_mut(*latest)
                .filter(|extent| (extent.start..=extent.end).contains(&run.address))
            {
                Some(extent) => extent.end = extent.end.max(end),
                None => {
                    *latest = extents.len();
                    extents.push(run.address..end);
                }
            }
        }
        for extents in &mut self.extents {
            extents.sort_unstable_by_key(|extent| extent.start);
            extents.dedup_by(|next, kept| {
                (next.start <= kept.end).then(|| kept.end = kept.end.max(next.end)).is_some()
            });
        }
    }
}

/// Whether one chunk wrote a byte that another touched.
fn conflict(traces: &[Trace]) -> bool {
    let of = |kind: usize| {
        traces.iter().enumerate().flat_map(move |(chunk, trace)| {
            trace.extents[kind].iter().map(move |extent| (extent, chunk))
        })
    };
    let mut written: Vec<_> = of(1).collect();
    written.sort_by_key(|(extent, _)| extent.start);
    let overlaps_other = |(read, reader): (&Range<u64>, usize)| {
        let from = written.partition_point(|(extent, _)| extent.end <= read.start);
        written[from..]
            .iter()
            .take_while(|(extent, _)| extent.start < read.end)
            .any(|&(_, writer)| writer != reader)
    };
    written.windows(2).any(|pair| pair[1].0.start < pair[0].0.end) || of(0).any(overlaps_other)
}

fn undo(run: &Run<'_>, traces: &[Trace]) {
    let mut writes = Vec::new();
    for trace in traces {
        let mut saved = &trace.old_bytes[..];
        writes.extend(trace.writes.iter().filter_map(|&(start, bytes, time)| {
            Some((time, start, saved.split_off(..usize::from(bytes))?))
        }));
        for &(address, line, mask) in &trace.initialized {
            run.heap
                .initialized
                .bits(address)
                .into_iter()
                .for_each(|(bits, _)| bits.clear(line, mask));
        }
    }
    writes.sort_by_key(|&(time, ..)| time);
    for (_, start, bytes) in writes.into_iter().rev() {
        // SAFETY: `save` was promised that the bytes stay valid, and no worker is running.
        unsafe { (start as *mut u8).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    }
}

fn commit(run: &Run<'_>, sink: &mut Sink, traces: &mut [Trace]) {
    if let (Sink::Now(shadow), Some(layout)) = (sink, &run.layout) {
        traces
            .iter()
            .flat_map(|trace| &trace.runs)
            .for_each(|(access, view)| shadow.access(access, layout, run.program, view));
    }
    traces.iter_mut().for_each(Trace::clear);
}

/// Runs `blocks` until they are done, the launch ends, or they turn out to need one thread.
/// `each` is about how long a block takes. Returns the first block that has not been run.
pub(super) fn run(
    run: &Run<'_>,
    blocks: Range<u64>,
    threads: usize,
    mut each: Duration,
    sink: &mut Sink,
    log: &mut Log,
) -> u64 {
    let mut workers: Vec<_> = (0..threads).map(|_| Worker::new(Sink::Nowhere)).collect();
    let (mut next, mut unchecked, mut spare) =
        (blocks.start, Vec::<Trace>::new(), Vec::<Trace>::new());
    while next < blocks.end && !log.ended {
        let count = CHUNKS_EACH * threads as u64;
        let length =
            (CHUNK.div_duration_f64(each) as u64).min((blocks.end - next).div_ceil(count)).max(1);
        // Few long blocks are better shared out one each than listed all at once.
        let count =
            if length == 1 && each > CHUNK * CHUNKS_EACH as u32 { threads as u64 } else { count };
        let wave = next..blocks.end.min(next + count * length);
        let mut chunks: Vec<_> = wave
            .clone()
            .step_by(length as usize)
            .map(|start| {
                (
                    start..wave.end.min(start + length),
                    spare.pop().unwrap_or_default(),
                    Log::default(),
                )
            })
            .collect();

        let (started, pending) = (Instant::now(), Mutex::new(chunks.iter_mut()));
        let take = || pending.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work = |worker: &mut Worker| {
            while let Some((indices, trace, log)) = take() {
                worker.sink =
                    run.layout.map_or(Sink::Nowhere, |_| Sink::Later(std::mem::take(trace)));
                *log = worker.run(run, indices.clone(), 1, 1);
                if let (Sink::Later(listed), Some(layout)) =
                    (std::mem::replace(&mut worker.sink, Sink::Nowhere), &run.layout)
                {
                    *trace = listed;
                    trace.summarize(layout);
                }
            }
        };
        let [own, others @ ..] = &mut workers[..] else { break };
        std::thread::scope(|scope| {
            // If the system has no threads to give, this one does the work.
            for worker in
                others.iter_mut().take((wave.end - wave.start).div_ceil(length) as usize - 1)
            {
                _ = std::thread::Builder::new().spawn_scoped(scope, || work(worker));
            }
            commit(run, sink, &mut unchecked);
            work(own);
        });
        each = started
            .elapsed()
            .mul_f64(threads as f64 / (wave.end - wave.start) as f64)
            .max(Duration::from_nanos(1));

        let (traces, logs): (Vec<_>, Vec<_>) =
            chunks.into_iter().map(|(_, trace, log)| (trace, log)).unzip();
        spare.extend(std::mem::replace(&mut unchecked, traces));
        let ended = run.layout.is_some() && logs.iter().any(|log| log.ended);
        if ended || unchecked.iter().any(Trace::gives_up) || conflict(&unchecked) {
            undo(run, &unchecked);
            return next;
        }
        logs.into_iter().for_each(|later| log.append(run, later));
        next = wave.end;
        (run.progress)(next);
    }
    commit(run, sink, &mut unchecked);
    next
}
