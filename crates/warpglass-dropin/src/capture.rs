//! Stream capture: work is kept for a graph instead of being run.

use std::collections::BTreeMap;

use crate::api::{Graph, Node, Stream};
use crate::backlog::Work;
use crate::boundary::{Failure, Result, misuse};
use crate::code::{self, Code, STREAM_CAPTURE_INVALIDATED, STREAM_CAPTURE_UNSUPPORTED};
use crate::driver::{Driver, thread_id};
use crate::handle::{Handle, Object};

/// `CUstreamCaptureMode`: who may make calls that a capture would miss.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum CaptureMode {
    #[default]
    Global,
    ThreadLocal,
    Relaxed,
}

impl CaptureMode {
    pub fn parse(mode: u32) -> Result<Self> {
        let known = [Self::Global, Self::ThreadLocal, Self::Relaxed].get(mode as usize).copied();
        known.ok_or_else(|| misuse(code::INVALID_VALUE, format!("there is no capture mode {mode}")))
    }
}

/// For each stream of a capture, how far into that stream's work some point has waited.
pub type Progress = BTreeMap<u64, usize>;

pub struct Capture {
    origin: Handle<Stream>,
    mode: CaptureMode,
    thread: u64,
    pub spoiled: bool,
    nodes: Vec<Node>,
    /// The streams that have joined, each with what it has waited for.
    members: BTreeMap<u64, Progress>,
}

impl Object for Capture {
    const TAG: u64 = 9;
    const NOUN: &str = "capture";
}

impl Capture {
    /// Only the mistake that spoils a capture is a finding; what follows is its consequence.
    fn check(&self) -> Result {
        if self.spoiled { Err(STREAM_CAPTURE_INVALIDATED.into()) } else { Ok(()) }
    }

    pub fn spoil(&mut self, code: Code, message: &str) -> Failure {
        self.spoiled = true;
        misuse(code, message).help("make this call before the capture begins, or after it ends")
    }

    pub fn add(&mut self, stream: Handle<Stream>, work: Work) -> Result {
        self.check()?;
        let own = self.members.entry(stream.0).or_default();
        let branch = match own.get(&stream.0) {
            Some(reached) => self.nodes[reached - 1].branch,
            None => self.nodes.iter().map(|node| node.branch + 1).max().unwrap_or(0),
        };
        let others = own.iter().filter(|&(&other, _)| other != stream.0);
        let after = others.map(|(_, reached)| reached - 1).collect();
        self.nodes.push(Node { work, branch, after });
        own.insert(stream.0, self.nodes.len());
        Ok(())
    }

    pub fn progress(&self, stream: Handle<Stream>) -> Result<Progress> {
        self.check().map(|()| self.members.get(&stream.0).cloned().unwrap_or_default())
    }

    /// Makes `stream` a member, if it is none yet, whose later work follows `point`.
    pub fn join(&mut self, stream: Handle<Stream>, point: &Progress) -> Result {
        self.check()?;
        let own = self.members.entry(stream.0).or_default();
        for (&other, &reached) in point {
            own.entry(other).and_modify(|known| *known = reached.max(*known)).or_insert(reached);
        }
        Ok(())
    }

    fn is_rejoined(&self) -> bool {
        let origin = &self.members[&self.origin.0];
        self.members.iter().all(|(stream, own)| origin.get(stream) >= own.get(stream))
    }
}

impl Driver {
    /// The capture that a stream is in.
    pub fn capture_of(&self, stream: Handle<Stream>) -> Option<Handle<Capture>> {
        let mut captures = self.captures.iter();
        captures.find(|(_, it)| it.members.contains_key(&stream.0)).map(|(handle, _)| handle)
    }

    pub fn capture_mut(&mut self, stream: Handle<Stream>) -> Option<&mut Capture> {
        let capture = self.capture_of(stream)?;
        self.captures.get_mut(capture).ok()
    }

    pub fn begin_capture(&mut self, stream: Handle<Stream>, mode: CaptureMode) -> Result {
        if self.streams.get(stream)?.is_legacy() {
            return Err(misuse(
                STREAM_CAPTURE_UNSUPPORTED,
                "the default stream cannot be captured",
            )
            .help("capture a stream that cuStreamCreate made"));
        }
        if self.capture_of(stream).is_some() {
            return Err(misuse(code::ILLEGAL_STATE, "this stream is being captured already"));
        }
        let members = BTreeMap::from([(stream.0, Progress::new())]);
        let (thread, nodes) = (thread_id(), Vec::new());
        let capture = Capture { origin: stream, mode, thread, spoiled: false, nodes, members };
        self.captures.insert(capture);
        Ok(())
    }

    pub fn end_capture(&mut self, stream: Handle<Stream>) -> Result<Graph> {
        let Some(handle) = self.capture_of(stream) else {
            return Err(misuse(code::ILLEGAL_STATE, "this stream is not being captured"));
        };
        let capture = self.captures.get_mut(handle)?;
        if capture.origin != stream {
            let failure = capture
                .spoil(code::STREAM_CAPTURE_UNMATCHED, "this stream only joined the capture");
            return Err(failure.help("end a capture on the stream that began it"));
        }
        let capture = self.captures.remove(handle)?;
        if capture.mode != CaptureMode::Relaxed && capture.thread != thread_id() {
            return Err(misuse(
                code::STREAM_CAPTURE_WRONG_THREAD,
                "another thread began this capture",
            )
            .help("end it on that thread, or capture in the relaxed mode"));
        }
        capture.check()?;
        if !capture.is_rejoined() {
            return Err(misuse(
                code::STREAM_CAPTURE_UNJOINED,
                "a forked stream's work was left loose",
            )
            .help("record an event after that work, and have the first stream wait for it"));
        }
        Ok(Graph { nodes: capture.nodes })
    }

    /// Drops the capture that began on a stream which is being destroyed.
    pub fn abandon_capture(&mut self, stream: Handle<Stream>) {
        self.captures.remove_all(|capture| capture.origin == stream);
    }

    /// Spoils these captures, and fails if there are any.
    pub fn spoil(&mut self, captures: Vec<Handle<Capture>>, code: Code, message: &str) -> Result {
        let mut outcome = Ok(());
        for capture in captures {
            outcome = Err(self.captures.get_mut(capture)?.spoil(code, message));
        }
        outcome
    }

    /// Refuses a call that allocates or waits, while a capture's mode forbids such calls.
    pub fn forbid_during_capture(&mut self) -> Result {
        let (own_mode, thread) = (self.thread().capture_mode, thread_id());
        let forbids = |capture: &Capture| match (own_mode, capture.mode) {
            (CaptureMode::Relaxed, _) | (_, CaptureMode::Relaxed) => false,
            (CaptureMode::Global, CaptureMode::Global) => true,
            _ => capture.thread == thread,
        };
        let message = "this call is not allowed while a stream is being captured";
        let captures = self.captures.iter().filter(|(_, it)| forbids(it)).map(|(handle, _)| handle);
        self.spoil(captures.collect(), STREAM_CAPTURE_UNSUPPORTED, message)
    }

    /// The captures that include a stream which `picks` accepts.
    pub fn captures_with(&self, picks: impl Fn(&Stream) -> bool) -> Vec<Handle<Capture>> {
        let picked = |&stream: &u64| self.streams.get(Handle::new(stream)).is_ok_and(&picks);
        let captures = self.captures.iter().filter(|(_, it)| it.members.keys().any(picked));
        captures.map(|(handle, _)| handle).collect()
    }
}
