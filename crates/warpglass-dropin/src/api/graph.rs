//! Graphs that come from stream capture. A launch runs the nodes in the order of their capture.

use std::collections::btree_map::{BTreeMap, Entry};

use warpglass_vm::{Gpu, StreamKind};

use super::Stream;
use crate::backlog::Work;
use crate::boundary::{Result, entry_points, known_flags, unsupported};
use crate::capture::CaptureMode;
use crate::code::{Code, INVALID_VALUE, STREAM_CAPTURE_IMPLICIT};
use crate::driver::Driver;
use crate::handle::{Handle, Object};
use crate::pointer::Out;

#[derive(Clone, Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
}

#[derive(Clone)]
pub struct Node {
    pub work: Work,
    /// Counts from 0 the streams that work was captured on. It follows earlier nodes of its branch.
    pub branch: usize,
    /// The nodes of other branches that it follows.
    pub after: Vec<usize>,
}

impl Graph {
    /// The work of one launch. Each branch runs on a stream of its own, so that the virtual GPU
    /// sees no more order than the graph has.
    fn unfold(&self, gpu: &Gpu) -> Result<Vec<Work>> {
        let branches = self.nodes.iter().map(|node| node.branch as u64 + 1).max().unwrap_or(0);
        if branches <= 1 {
            return Ok(self.nodes.iter().map(|node| node.work.clone()).collect());
        }
        let record = |event| Work::new(move |gpu, on| Ok(gpu.record(event, on)?));
        let wait = |event| Work::new(move |gpu, on| Ok(gpu.wait(on, event)?));
        let (edge, mut streams, mut events) = (gpu.create_event()?, Vec::new(), BTreeMap::new());
        let mut steps = vec![record(edge)];
        for number in 1..=branches {
            let stream = gpu.create_stream(StreamKind::Branch(number))?;
            steps.push(wait(edge).on(stream));
            streams.push(stream);
        }
        for &awaited in self.nodes.iter().flat_map(|node| &node.after) {
            if let Entry::Vacant(entry) = events.entry(awaited) {
                entry.insert(gpu.create_event()?);
            }
        }
        for (index, Node { work, branch, after }) in self.nodes.iter().enumerate() {
            let waits = after.iter().map(|awaited| wait(events[awaited]));
            let all = waits.chain([work.clone()]).chain(events.get(&index).copied().map(record));
            steps.extend(all.map(|step| step.on(streams[*branch])));
        }
        steps.extend(streams.iter().flat_map(|&stream| [record(edge).on(stream), wait(edge)]));
        steps.push(Work::new(move |gpu, _| {
            streams.iter().try_for_each(|&stream| gpu.destroy_stream(stream))?;
            Ok(events.values().chain([&edge]).try_for_each(|&event| gpu.destroy_event(event))?)
        }));
        Ok(steps)
    }
}

impl Object for Graph {
    const TAG: u64 = 10;
    const NOUN: &str = "graph";
    const IF_NULL: Code = INVALID_VALUE;
}

pub struct Executable {
    graph: Graph,
    flags: u64,
}

impl Object for Executable {
    const TAG: u64 = 11;
    const NOUN: &str = "executable graph";
    const IF_NULL: Code = INVALID_VALUE;
}

/// `CUDA_GRAPH_INSTANTIATE_PARAMS`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct InstantiateParameters {
    flags: u64,
    upload_stream: Handle<Stream>,
    failed_node: usize,
    result: u32,
}

/// `unknown` has a pointer for each result that would need the graph's structure.
fn capture_info(
    stream: Handle<Stream>,
    status: Out<u32>,
    id: Out<u64>,
    unknown: &[usize],
) -> Result {
    let (driver, stream) = Driver::on(stream)?;
    if !driver.implicit_captures(stream)?.is_empty() {
        return Err(STREAM_CAPTURE_IMPLICIT.into());
    }
    let Some(capture) = driver.capture_of(stream) else { return status.set(0) };
    if unknown.iter().any(|&pointer| pointer != 0) {
        return Err(unsupported("looking into a graph while it is being captured"));
    }
    id.offer(capture.0);
    status.set(if driver.captures.get(capture)?.spoiled { 2 } else { 1 })
}

entry_points!(
    #[also(cuStreamBeginCapture_v2_ptsz)]
    fn cuStreamBeginCapture_v2(stream: Handle<Stream>, mode: u32) {
        let (mut driver, stream) = Driver::on(stream)?;
        driver.begin_capture(stream, CaptureMode::parse(mode)?)
    }

    #[also(cuStreamBeginCapture_ptsz)]
    fn cuStreamBeginCapture(stream: Handle<Stream>) {
        cuStreamBeginCapture_v2(stream, CaptureMode::Global as u32)
    }

    #[also(cuStreamEndCapture_ptsz)]
    fn cuStreamEndCapture(stream: Handle<Stream>, out: Out<Handle<Graph>>) {
        let (mut driver, stream) = Driver::on(stream)?;
        out.offer(Handle::NULL);
        let graph = driver.end_capture(stream)?;
        out.set(driver.graphs.insert(graph))
    }

    fn cuThreadExchangeStreamCaptureMode(mode: Out<u32>) {
        let mut driver = Driver::lock()?;
        let new = CaptureMode::parse(mode.as_input().get()?)?;
        mode.set(std::mem::replace(&mut driver.thread().capture_mode, new) as u32)
    }

    #[also(cuStreamIsCapturing_ptsz)]
    fn cuStreamIsCapturing(stream: Handle<Stream>, status: Out<u32>) {
        capture_info(stream, status, Out::NOWHERE, &[])
    }

    #[also(cuStreamGetCaptureInfo_ptsz)]
    fn cuStreamGetCaptureInfo(stream: Handle<Stream>, status: Out<u32>, id: Out<u64>) {
        capture_info(stream, status, id, &[])
    }

    #[also(cuStreamGetCaptureInfo_v2_ptsz)]
    fn cuStreamGetCaptureInfo_v2(
        stream: Handle<Stream>,
        status: Out<u32>,
        id: Out<u64>,
        graph: usize,
        nodes: usize,
        count: usize,
    ) {
        capture_info(stream, status, id, &[graph, nodes, count])
    }

    #[also(cuStreamGetCaptureInfo_v3_ptsz)]
    fn cuStreamGetCaptureInfo_v3(
        stream: Handle<Stream>,
        status: Out<u32>,
        id: Out<u64>,
        graph: usize,
        nodes: usize,
        edges: usize,
        count: usize,
    ) {
        capture_info(stream, status, id, &[graph, nodes, edges, count])
    }

    fn cuGraphCreate(out: Out<Handle<Graph>>, flags: u32) {
        let mut driver = Driver::lock()?;
        out.required().and(known_flags(flags, 0))?;
        out.set(driver.graphs.insert(Graph::default()))
    }

    fn cuGraphClone(out: Out<Handle<Graph>>, graph: Handle<Graph>) {
        let mut driver = Driver::lock()?;
        let clone = driver.graphs.get(graph)?.clone();
        out.set(driver.graphs.insert(clone))
    }

    fn cuGraphDestroy(graph: Handle<Graph>) {
        Driver::lock()?.graphs.remove(graph).map(drop)
    }

    fn cuGraphGetNodes(graph: Handle<Graph>, nodes: usize, count: Out<usize>) {
        let length = Driver::lock()?.graphs.get(graph)?.nodes.len();
        if nodes == 0 { count.set(length) } else { Err(unsupported("handles to a graph's nodes")) }
    }

    fn cuGraphInstantiateWithFlags(out: Out<Handle<Executable>>, graph: Handle<Graph>, flags: u64) {
        const DEVICE_LAUNCH: u64 = 4;
        let mut driver = Driver::working()?;
        let graph = driver.graphs.get(graph)?.clone();
        known_flags(flags, 0xf)?;
        if flags & DEVICE_LAUNCH != 0 {
            return Err(unsupported("graphs that kernels launch"));
        }
        out.set(driver.executables.insert(Executable { graph, flags }))
    }

    #[also(cuGraphInstantiate)]
    fn cuGraphInstantiate_v2(out: Out<Handle<Executable>>, graph: Handle<Graph>) {
        // The remaining arguments are for the details of a failure in a node, which cannot arise.
        cuGraphInstantiateWithFlags(out, graph, 0)
    }

    #[also(cuGraphInstantiateWithParams_ptsz)]
    fn cuGraphInstantiateWithParams(
        out: Out<Handle<Executable>>,
        graph: Handle<Graph>,
        parameters: Out<InstantiateParameters>,
    ) {
        let given = parameters.as_input().get()?;
        let outcome = cuGraphInstantiateWithFlags(out, graph, given.flags);
        let result = outcome.is_err().into();
        parameters.offer(InstantiateParameters { failed_node: 0, result, ..given });
        outcome
    }

    fn cuGraphExecGetFlags(executable: Handle<Executable>, flags: Out<u64>) {
        flags.set(Driver::lock()?.executables.get(executable)?.flags)
    }

    fn cuGraphExecDestroy(executable: Handle<Executable>) {
        Driver::lock()?.executables.remove(executable).map(drop)
    }

    #[also(cuGraphUpload_ptsz)]
    fn cuGraphUpload(executable: Handle<Executable>, stream: Handle<Stream>) {
        Driver::on(stream)?.0.executables.get(executable).map(drop)
    }

    #[also(cuGraphLaunch_ptsz)]
    fn cuGraphLaunch(executable: Handle<Executable>, stream: Handle<Stream>) {
        let (mut driver, stream) = Driver::on(stream)?;
        driver.executables.get(executable)?;
        driver.refuse_capture(stream, "the launch of a graph cannot be captured")?;
        let steps = driver.executables.get(executable)?.graph.unfold(driver.gpu)?;
        steps.into_iter().try_for_each(|step| driver.submit(stream, step).map(drop))
    }
);
