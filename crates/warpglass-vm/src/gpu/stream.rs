//! Streams and events. Work has always finished when its call returns, so waiting is immediate, and
//! only tells `order` what the program has made sure of.

use std::collections::HashMap;
use std::fmt;
use std::time::Instant;

use super::order::{Clock, Lane};
use super::{Gpu, State};
use crate::{Error, Result, Status};

/// A queue of work.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stream(u64);

impl Stream {
    /// The legacy default stream.
    pub const DEFAULT: Self = Self(0);
}

/// How a stream is ordered against the legacy default stream, and what findings call it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum StreamKind {
    /// It takes turns with the legacy stream.
    Blocking,
    /// It does not.
    NonBlocking,
    /// A host thread's own default stream, which is blocking.
    PerThread,
    /// A chain of a graph's nodes. It is non-blocking.
    Branch {
        /// Which graph.
        graph: u64,
        /// Which of its branches.
        number: u64,
    },
}

/// A point in a stream.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Event(u64);

/// What is known of a stream. `Display` gives its name.
#[derive(Debug, Clone, Copy)]
pub(super) struct Queue {
    pub lane: Lane,
    kind: StreamKind,
    /// Counts from 1 the streams that the program made, or the threads that have one.
    number: u64,
}

impl Queue {
    const LEGACY: Self = Self { lane: Lane::LEGACY, kind: StreamKind::Blocking, number: 0 };

    pub fn is_legacy(self) -> bool {
        self.lane == Lane::LEGACY
    }

    /// The graph that it is a branch of.
    pub fn graph(self) -> Option<u64> {
        if let StreamKind::Branch { graph, .. } = self.kind { Some(graph) } else { None }
    }
}

impl fmt::Display for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            _ if self.is_legacy() => f.write_str("the default stream"),
            StreamKind::PerThread => write!(f, "per-thread stream {}", self.number),
            StreamKind::Branch { graph, number } => write!(f, "branch {number} of graph {graph}"),
            _ => write!(f, "stream {}", self.number),
        }
    }
}

#[derive(Default)]
pub(super) struct Streams {
    handles: u64,
    created: u64,
    threads: u64,
    streams: HashMap<Stream, Queue>,
    /// When each was last recorded, and after what.
    events: HashMap<Event, (Option<Instant>, Clock)>,
}

impl Streams {
    pub fn check(&self, stream: Stream) -> Result<Queue> {
        let legacy = (stream == Stream::DEFAULT).then_some(Queue::LEGACY);
        legacy
            .or_else(|| self.streams.get(&stream).copied())
            .ok_or_else(|| Error::misuse(Status::InvalidHandle, "this stream has been destroyed"))
    }

    fn event(&mut self, event: Event) -> Result<&mut (Option<Instant>, Clock)> {
        self.events
            .get_mut(&event)
            .ok_or_else(|| Error::misuse(Status::InvalidHandle, "this event has been destroyed"))
    }
}

impl State {
    /// The host learns that an event has happened. Returns when it did.
    fn observe(&mut self, event: Event) -> Result<Option<Instant>> {
        let (time, point) = self.streams.event(event)?;
        self.order.learn(point);
        Ok(*time)
    }
}

impl Gpu {
    /// Makes a stream.
    pub fn create_stream(&self, kind: StreamKind) -> Result<Stream> {
        self.call(|State { streams, order, .. }| {
            let (counter, blocking) = match kind {
                StreamKind::PerThread => (&mut streams.threads, true),
                StreamKind::Branch { .. } => (&mut 0, false),
                _ => (&mut streams.created, kind == StreamKind::Blocking),
            };
            *counter += 1;
            let queue = Queue { lane: order.clocks.open(blocking), kind, number: *counter };
            streams.handles += 1;
            streams.streams.insert(Stream(streams.handles), queue);
            Ok(Stream(streams.handles))
        })
    }

    /// Destroys a stream, without waiting for it.
    pub fn destroy_stream(&self, stream: Stream) -> Result<()> {
        self.call(|state| {
            state.streams.check(stream)?;
            if let Some(queue) = state.streams.streams.remove(&stream) {
                state.order.clocks.close(queue.lane);
            }
            Ok(())
        })
    }

    /// Makes an event that has not been recorded.
    pub fn create_event(&self) -> Result<Event> {
        self.call(|state| {
            state.streams.handles += 1;
            let event = Event(state.streams.handles);
            state.streams.events.insert(event, Default::default());
            Ok(event)
        })
    }

    /// Destroys an event.
    pub fn destroy_event(&self, event: Event) -> Result<()> {
        self.call(|state| {
            state.streams.event(event)?;
            state.streams.events.remove(&event);
            Ok(())
        })
    }

    /// Marks the end of the work now in `stream`.
    pub fn record(&self, event: Event, stream: Stream) -> Result<()> {
        self.call(|state| {
            let point = state.order.clocks.mark(state.streams.check(stream)?.lane);
            *state.streams.event(event)? = (Some(Instant::now()), point);
            Ok(())
        })
    }

    /// Marks the end of the work now in all streams.
    pub fn record_all(&self, event: Event) -> Result<()> {
        self.call(|state| {
            *state.streams.event(event)? = (Some(Instant::now()), state.order.clocks.mark_all());
            Ok(())
        })
    }

    /// Makes later work in `stream` wait for `event`.
    pub fn wait(&self, stream: Stream, event: Event) -> Result<()> {
        self.call(|state| {
            let lane = state.streams.check(stream)?.lane;
            state.order.clocks.wait(lane, &state.streams.event(event)?.1);
            Ok(())
        })
    }

    /// Makes later work in all streams wait for `event`.
    pub fn wait_all(&self, event: Event) -> Result<()> {
        self.call(|state| state.observe(event).map(drop))
    }

    /// The host's time between two recorded events, which says nothing of a real GPU's speed.
    pub fn elapsed_milliseconds(&self, start: Event, end: Event) -> Result<f32> {
        self.call(|state| match (state.observe(start)?, state.observe(end)?) {
            (Some(start), Some(end)) => {
                Ok(((end - start).as_secs_f32() - (start - end).as_secs_f32()) * 1e3)
            }
            _ => Err(Error::misuse(
                Status::InvalidHandle,
                "an event was never recorded; record both before timing them",
            )),
        })
    }

    /// Prints what kernels have printed, without waiting.
    pub fn flush(&self) {
        let printed = std::mem::take(&mut self.lock().printed);
        if !printed.is_empty() {
            self.observer.print(&printed);
        }
    }

    /// Waits for all work, prints what kernels printed, and returns a kernel's fault.
    pub fn synchronize(&self) -> Result<()> {
        self.conclude(|state| {
            state.order.learn(&state.order.clocks.mark_all());
            Ok(())
        })
    }

    /// Waits for one stream.
    pub fn synchronize_stream(&self, stream: Stream) -> Result<()> {
        self.conclude(|state| state.streams.check(stream).map(|queue| state.order.finish(queue)))
    }

    /// Waits for one event.
    pub fn synchronize_event(&self, event: Event) -> Result<()> {
        self.conclude(|state| state.observe(event).map(drop))
    }

    fn conclude(&self, wait: impl FnOnce(&mut State) -> Result<()>) -> Result<()> {
        self.call(wait)?;
        self.flush();
        let mut state = self.lock();
        state.surfaced = state.fault.is_some();
        state.fault.clone().map_or(Ok(()), Err)
    }
}
