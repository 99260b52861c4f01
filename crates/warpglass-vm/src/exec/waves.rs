//! Runs blocks that cannot see each other on several host threads, with the outcome of one.
//!
//! The grid is taken in waves of a few milliseconds, and a wave in chunks that the threads share
//! out. While races are checked, a chunk only lists its accesses to global memory and saves what it
//! overwrites. If no two chunks of a wave conflict, their order made no difference, and the lists are
//! checked in order while the next wave runs. If two do, the wave is undone and one thread goes on.
//! So too if it takes far too long: a block may be endless, and only one thread can show its findings.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::Run;
use super::log::Log;
use super::trace::{Trace, conflict, undo};
use super::undo::Claims;
use super::watch::Sink;
use super::worker::Worker;
use crate::Running;

/// How long a chunk should take, and how many each thread gets in a wave.
const CHUNK: Duration = Duration::from_micros(120);
const CHUNKS_EACH: u64 = 16;

fn commit(run: &Run<'_>, sink: &mut Sink, traces: &mut [Box<Trace>]) {
    if let (Sink::Now(shadow), Some(layout)) = (sink, &run.layout) {
        traces.iter_mut().for_each(|trace| trace.commit(run, layout, shadow));
    }
}

/// A stretch of blocks, and what running it left behind.
struct Chunk {
    indices: Range<u64>,
    /// If races are checked.
    trace: Option<Box<Trace>>,
    log: Log,
    /// When its wave has taken far too long.
    deadline: Instant,
}

/// How chunks pass between threads. The threads last as long as the launch and never sleep, as
/// waking one takes a good part of a wave.
#[derive(Default)]
struct Board {
    pending: Mutex<VecDeque<Chunk>>,
    done: Mutex<Vec<Chunk>>,
    /// The lengths of those two, for threads that wait to watch. Taking a lock that often would make them sleep.
    pending_count: AtomicUsize,
    done_count: AtomicUsize,
    closed: AtomicBool,
}

/// Closes the board when any of its threads leaves, even by a panic.
struct Closer<'b>(&'b Board);

impl Drop for Closer<'_> {
    fn drop(&mut self) {
        self.0.closed.store(true, Ordering::Relaxed);
    }
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Board {
    fn post(&self, chunks: impl Iterator<Item = Chunk>) -> usize {
        let chunks: VecDeque<_> = chunks.collect();
        let count = chunks.len();
        *lock(&self.pending) = chunks;
        self.done_count.store(0, Ordering::Relaxed);
        self.pending_count.store(count, Ordering::Release);
        count
    }

    fn take(&self) -> Option<Chunk> {
        let fewer = |count: usize| count.checked_sub(1);
        self.pending_count.fetch_update(Ordering::Acquire, Ordering::Relaxed, fewer).ok()?;
        lock(&self.pending).pop_front()
    }

    /// Runs chunks until `enough`, or until the board is closed.
    fn work(&self, run: &Run<'_>, worker: &mut Worker, enough: impl Fn() -> bool) {
        while !self.closed.load(Ordering::Relaxed) && !enough() {
            let Some(Chunk { indices, trace, deadline, .. }) = self.take() else {
                std::thread::yield_now();
                continue;
            };
            worker.sink = trace.map_or(Sink::Nowhere, Sink::Later);
            worker.deadline = Some(deadline);
            worker.run(run, indices.clone(), 1, 1);
            let (log, mut trace) = (std::mem::take(&mut worker.log), None);
            if let (Sink::Later(mut listed), Some(layout)) =
                (std::mem::replace(&mut worker.sink, Sink::Nowhere), &run.layout)
            {
                listed.summarize(layout);
                trace = Some(listed);
            }
            lock(&self.done).push(Chunk { indices, trace, log, deadline });
            self.done_count.fetch_add(1, Ordering::Release);
        }
    }
}

/// Runs `blocks` until they are done, the launch ends, or they turn out to need one thread.
/// `each` is about how long a block takes, and `outer` has what the earlier ones left.
/// Returns the first block that has not been run.
pub(super) fn run(
    run: &Run<'_>,
    blocks: Range<u64>,
    threads: usize,
    each: Duration,
    outer: &mut Worker,
) -> u64 {
    let (board, threads) = (Board::default(), (blocks.end - blocks.start).min(threads as u64));
    std::thread::scope(|scope| {
        let _closer = Closer(&board);
        for _ in 1..threads {
            // If the system has no threads to give, this one does the work.
            _ = std::thread::Builder::new().spawn_scoped(scope, || {
                let _closer = Closer(&board);
                board.work(run, &mut Worker::new(Sink::Nowhere), || false);
            });
        }
        lead(run, &board, blocks, threads, each, outer)
    })
}

fn lead(
    run: &Run<'_>,
    board: &Board,
    blocks: Range<u64>,
    threads: u64,
    mut each: Duration,
    outer: &mut Worker,
) -> u64 {
    let (mut worker, mut next) = (Worker::new(Sink::Nowhere), blocks.start);
    let (mut unchecked, mut spare, claims) = (Vec::new(), Vec::new(), Arc::<Claims>::default());
    while next < blocks.end && !outer.log.ended && !outer.sink.gives_up() {
        let count = CHUNKS_EACH * threads;
        let length =
            (CHUNK.div_duration_f64(each) as u64).min((blocks.end - next).div_ceil(count)).max(1);
        // Few long blocks are better shared out one each than listed all at once.
        let count = if length == 1 && each > CHUNK * CHUNKS_EACH as u32 { threads } else { count };
        let (end, started) = (blocks.end.min(next + count * length), Instant::now());
        let deadline = started + Running::LONG + each.mul_f64(8.0 * (end - next) as f64);
        let chunk = |start: u64| Chunk {
            indices: start..end.min(start + length),
            trace: run
                .layout
                .map(|_| spare.pop().unwrap_or_else(|| Box::new(Trace::new(claims.clone())))),
            log: Log::default(),
            deadline,
        };
        claims.clear();
        let posted = board.post((next..end).step_by(length as usize).map(chunk));
        commit(run, &mut outer.sink, &mut unchecked);
        board.work(run, &mut worker, || board.done_count.load(Ordering::Acquire) == posted);
        if board.closed.load(Ordering::Relaxed) {
            // Another thread has panicked, which the scope passes on.
            return blocks.end;
        }
        each = started
            .elapsed()
            .mul_f64(threads as f64 / (end - next) as f64)
            .max(Duration::from_nanos(1));

        let mut chunks = std::mem::take(&mut *lock(&board.done));
        chunks.sort_by_key(|chunk| chunk.indices.start);
        let (traces, logs): (Vec<_>, Vec<_>) =
            chunks.into_iter().map(|chunk| (chunk.trace, chunk.log)).unzip();
        spare.extend(std::mem::replace(&mut unchecked, traces.into_iter().flatten().collect()));
        let ended = run.layout.is_some() && logs.iter().any(|log| log.ended);
        if ended || unchecked.iter().any(|trace| trace.gives_up()) || conflict(&unchecked) {
            undo(run, &unchecked);
            return next;
        }
        logs.into_iter().for_each(|later| outer.log.append(run, later));
        next = end;
        run.progress.set_finished(next);
        outer.check_in(run, &[]);
    }
    commit(run, &mut outer.sink, &mut unchecked);
    next
}
