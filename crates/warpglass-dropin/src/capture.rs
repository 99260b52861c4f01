//! Stream capture: work becomes the nodes of a graph instead of being run.

use std::collections::{HashMap, HashSet};

use crate::api::Stream;
use crate::boundary::{Failure, Result, misuse};
use crate::code::{self, Code, STREAM_CAPTURE_INVALIDATED, STREAM_CAPTURE_UNSUPPORTED};
use crate::driver::{Driver, thread_id};
use crate::graph::{Edge, EdgeData, Graph, Kind, Node, Task};
use crate::handle::{Handle, Object};
use crate::pointer::In;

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

pub struct Capture {
    pub graph: Handle<Graph>,
    /// Whether the program made that graph, and so keeps it if the capture fails.
    is_borrowed: bool,
    origin: Handle<Stream>,
    mode: CaptureMode,
    thread: u64,
    pub spoiled: bool,
    /// The streams that have joined.
    members: HashMap<Handle<Stream>, Frontier>,
    /// The nodes that have no later one yet. The origin must come to follow them all.
    loose: HashSet<Handle<Node>>,
}

/// What a stream's next node will depend on, as the arrays that the program may be shown.
#[derive(Default)]
struct Frontier {
    nodes: Vec<Handle<Node>>,
    data: Vec<EdgeData>,
    known: HashSet<Handle<Node>>,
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

    fn edges(&self, stream: Handle<Stream>) -> Vec<Edge> {
        let pairs =
            self.members.get(&stream).into_iter().flat_map(|it| it.nodes.iter().zip(&it.data));
        pairs.map(|(&node, &data)| Edge { node, data }).collect()
    }

    pub fn frontier(&self, stream: Handle<Stream>) -> Result<Vec<Edge>> {
        self.check().map(|()| self.edges(stream))
    }

    /// These arrays last until the stream is next used.
    pub fn show(&self, stream: Handle<Stream>) -> (In<Handle<Node>>, In<EdgeData>) {
        match self.members.get(&stream).filter(|own| !own.nodes.is_empty()) {
            Some(own) => (In::shown(own.nodes.as_ptr()), In::shown(own.data.as_ptr())),
            None => (In::NOTHING, In::NOTHING),
        }
    }

    /// Makes `stream` a member, if it is none yet, whose next node also has these dependencies.
    pub fn join(&mut self, stream: Handle<Stream>, edges: &[Edge]) -> Result {
        self.check()?;
        let own = self.members.entry(stream).or_default();
        for edge in edges {
            if own.known.insert(edge.node) {
                own.nodes.push(edge.node);
                own.data.push(edge.data);
            }
        }
        Ok(())
    }

    /// Leaves `stream` with no dependencies. Those that it had need not be rejoined.
    pub fn detach(&mut self, stream: Handle<Stream>) -> Result {
        for edge in self.frontier(stream)? {
            self.loose.remove(&edge.node);
        }
        self.members.insert(stream, Frontier::default());
        Ok(())
    }
}

impl Driver {
    /// The capture that a stream is in.
    pub fn capture_of(&self, stream: Handle<Stream>) -> Option<Handle<Capture>> {
        let mut captures = self.captures.iter();
        captures.find(|(_, it)| it.members.contains_key(&stream)).map(|(handle, _)| handle)
    }

    pub fn capture_mut(&mut self, stream: Handle<Stream>) -> Option<&mut Capture> {
        let capture = self.capture_of(stream)?;
        self.captures.get_mut(capture).ok()
    }

    /// Adds a node for what was submitted to one of a capture's streams.
    pub fn capture(
        &mut self,
        handle: Handle<Capture>,
        stream: Handle<Stream>,
        task: Task,
    ) -> Result {
        let capture = self.captures.get(handle)?;
        let (graph, edges) = (capture.graph, capture.frontier(stream)?);
        self.check_dependencies(graph, &edges, task.kind())?;
        let node = self.insert_node(graph, &edges, task)?;
        let capture = self.captures.get_mut(handle)?;
        capture.detach(stream)?;
        capture.loose.insert(node);
        capture.join(stream, &[Edge { node, data: EdgeData::default() }])
    }

    /// Lets a stream's next captured kernel start before the kernels that it follows have ended.
    pub fn overlap_captured(&mut self, stream: Handle<Stream>) -> Result {
        let Some(handle) = self.capture_of(stream) else { return Ok(()) };
        let mut edges = self.captures.get(handle)?.frontier(stream)?;
        for edge in &mut edges {
            if self.nodes.get(edge.node)?.task.kind() == Kind::Kernel {
                edge.data = EdgeData::PROGRAMMATIC;
            }
        }
        let capture = self.captures.get_mut(handle)?;
        capture.detach(stream).and_then(|()| capture.join(stream, &edges))
    }

    /// Captures into a new graph, or into `given` after these nodes of it.
    pub fn begin_capture(
        &mut self,
        stream: Handle<Stream>,
        mode: CaptureMode,
        given: Option<Handle<Graph>>,
        after: &[Edge],
    ) -> Result {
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
        given.map_or(Ok(()), |graph| self.refuse_while_captured(graph))?;
        let mut capture = Capture {
            graph: given.unwrap_or_else(|| self.graphs.insert(Graph::default())),
            is_borrowed: given.is_some(),
            origin: stream,
            mode,
            thread: thread_id(),
            spoiled: false,
            members: HashMap::new(),
            loose: HashSet::new(),
        };
        capture.join(stream, after)?;
        self.captures.insert(capture);
        Ok(())
    }

    pub fn end_capture(&mut self, stream: Handle<Stream>) -> Result<Handle<Graph>> {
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
        let outcome = self.check_end(&capture).map(|()| capture.graph);
        outcome.inspect_err(|_| self.discard_capture(capture))
    }

    /// Destroys the graph of a capture that has failed.
    pub fn discard_capture(&mut self, capture: Capture) {
        if !capture.is_borrowed {
            // Nothing else can have destroyed it.
            let _ = self.discard_graph(capture.graph);
        }
    }

    fn check_end(&self, capture: &Capture) -> Result {
        if capture.mode != CaptureMode::Relaxed && capture.thread != thread_id() {
            return Err(misuse(
                code::STREAM_CAPTURE_WRONG_THREAD,
                "another thread began this capture",
            )
            .help("end it on that thread, or capture in the relaxed mode"));
        }
        capture.check()?;
        let (mut pending, mut followed) = (capture.edges(capture.origin), HashSet::new());
        while let Some(Edge { node, .. }) = pending.pop() {
            if followed.insert(node) {
                pending.extend_from_slice(&self.nodes.get(node)?.dependencies);
            }
        }
        if !capture.loose.is_subset(&followed) {
            return Err(misuse(
                code::STREAM_CAPTURE_UNJOINED,
                "a forked stream's work was left loose",
            )
            .help("record an event after that work, and have the first stream wait for it"));
        }
        Ok(())
    }

    /// Drops the capture that began on a stream which is being destroyed.
    pub fn abandon_capture(&mut self, stream: Handle<Stream>) {
        for capture in self.captures.remove_all(|capture| capture.origin == stream) {
            self.discard_capture(capture);
        }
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
        let picked = |&stream: &_| self.streams.get(stream).is_ok_and(&picks);
        let captures = self.captures.iter().filter(|(_, it)| it.members.keys().any(picked));
        captures.map(|(handle, _)| handle).collect()
    }
}
