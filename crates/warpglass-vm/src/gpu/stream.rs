//! Streams and events. Work has always finished when its call returns, so waiting is immediate.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use super::Gpu;
use crate::{Error, Result, Status};

/// A queue of work.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stream(u64);

impl Stream {
    /// The legacy default stream.
    pub const DEFAULT: Self = Self(0);
}

/// A point in a stream.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Event(u64);

#[derive(Default)]
pub(super) struct Streams {
    made: u64,
    streams: HashSet<Stream>,
    /// When each was last recorded.
    events: HashMap<Event, Option<Instant>>,
}

impl Streams {
    pub fn check(&self, stream: Stream) -> Result<()> {
        match stream == Stream::DEFAULT || self.streams.contains(&stream) {
            true => Ok(()),
            false => Err(Error::misuse(Status::InvalidHandle, "this stream has been destroyed")),
        }
    }

    fn event(&mut self, event: Event) -> Result<&mut Option<Instant>> {
        self.events
            .get_mut(&event)
            .ok_or_else(|| Error::misuse(Status::InvalidHandle, "this event has been destroyed"))
    }
}

impl Gpu {
    /// Makes a stream.
    pub fn create_stream(&self) -> Result<Stream> {
        self.call(|state| {
            state.streams.made += 1;
            let stream = Stream(state.streams.made);
            state.streams.streams.insert(stream);
            Ok(stream)
        })
    }

    /// Destroys a stream.
    pub fn destroy_stream(&self, stream: Stream) -> Result<()> {
        self.call(|state| {
            state.streams.check(stream).map(|()| _ = state.streams.streams.remove(&stream))
        })
    }

    /// Makes an event that has not been recorded.
    pub fn create_event(&self) -> Result<Event> {
        self.call(|state| {
            state.streams.made += 1;
            let event = Event(state.streams.made);
            state.streams.events.insert(event, None);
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
            state.streams.check(stream)?;
            *state.streams.event(event)? = Some(Instant::now());
            Ok(())
        })
    }

    /// Makes later work in `stream` wait for `event`.
    pub fn wait(&self, stream: Stream, event: Event) -> Result<()> {
        self.call(|state| state.streams.check(stream).and(state.streams.event(event).map(drop)))
    }

    /// The host's time between two recorded events, which says nothing of a real GPU's speed.
    pub fn elapsed_milliseconds(&self, start: Event, end: Event) -> Result<f32> {
        self.call(|state| match (*state.streams.event(start)?, *state.streams.event(end)?) {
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
        self.flush();
        let mut state = self.lock();
        state.surfaced = state.fault.is_some();
        state.fault.clone().map_or(Ok(()), Err)
    }

    /// Waits for one stream.
    pub fn synchronize_stream(&self, stream: Stream) -> Result<()> {
        self.call(|state| state.streams.check(stream))?;
        self.synchronize()
    }

    /// Waits for one event.
    pub fn synchronize_event(&self, event: Event) -> Result<()> {
        self.call(|state| state.streams.event(event).map(drop))?;
        self.synchronize()
    }
}
