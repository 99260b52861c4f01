//! Beginning, ending and looking into a stream's capture.

use super::{Nodes, dependencies_in, read_edges, refuse_loss};
use crate::api::Stream;
use crate::boundary::{Result, entry_points, known_flags, misuse, require};
use crate::capture::CaptureMode;
use crate::code::{ILLEGAL_STATE, STREAM_CAPTURE_IMPLICIT};
use crate::driver::Driver;
use crate::graph::{EdgeData, Graph};
use crate::handle::Handle;
use crate::pointer::{In, Out};

type On = Handle<Stream>;

// `CUstreamCaptureStatus`.
const NONE: u32 = 0;
const ACTIVE: u32 = 1;
const INVALIDATED: u32 = 2;

fn begin(stream: On, mode: u32) -> Result {
    let (mut driver, stream) = Driver::on(stream)?;
    driver.begin_capture(stream, CaptureMode::parse(mode)?, None, &[])
}

entry_points!(
    #[also(cuStreamBeginCapture_v2_ptsz)]
    fn cuStreamBeginCapture_v2(stream: On, mode: u32) {
        begin(stream, mode)
    }

    #[also(cuStreamBeginCapture_ptsz)]
    fn cuStreamBeginCapture(stream: On) {
        begin(stream, CaptureMode::Global as u32)
    }

    #[also(cuStreamBeginCaptureToGraph_ptsz)]
    fn cuStreamBeginCaptureToGraph(
        stream: On,
        graph: Handle<Graph>,
        after: Nodes,
        data: In<EdgeData>,
        count: usize,
        mode: u32,
    ) {
        let (mut driver, stream) = Driver::on(stream)?;
        let after = dependencies_in(&driver, graph, read_edges(after, data, count))?;
        driver.begin_capture(stream, CaptureMode::parse(mode)?, Some(graph), &after)
    }

    #[also(cuStreamEndCapture_ptsz)]
    fn cuStreamEndCapture(stream: On, out: Out<Handle<Graph>>) {
        let (mut driver, stream) = Driver::on(stream)?;
        out.offer(Handle::NULL);
        driver.end_capture(stream).map(|graph| out.offer(graph))
    }

    fn cuThreadExchangeStreamCaptureMode(mode: Out<u32>) {
        let mut driver = Driver::lock()?;
        let new = CaptureMode::parse(mode.as_input().get()?)?;
        mode.set(std::mem::replace(&mut driver.thread().capture_mode, new) as u32)
    }

    #[also(cuStreamIsCapturing_ptsz)]
    fn cuStreamIsCapturing(stream: On, status: Out<u32>) {
        cuStreamGetCaptureInfo(stream, status, Out::NOWHERE)
    }

    #[also(cuStreamGetCaptureInfo_ptsz)]
    fn cuStreamGetCaptureInfo(stream: On, status: Out<u32>, id: Out<u64>) {
        cuStreamGetCaptureInfo_v2(stream, status, id, Out::NOWHERE, Out::NOWHERE, Out::NOWHERE)
    }

    #[also(cuStreamGetCaptureInfo_v2_ptsz)]
    fn cuStreamGetCaptureInfo_v2(
        stream: On,
        status: Out<u32>,
        id: Out<u64>,
        graph: Out<Handle<Graph>>,
        nodes: Out<Nodes>,
        count: Out<usize>,
    ) {
        cuStreamGetCaptureInfo_v3(stream, status, id, graph, nodes, Out::NOWHERE, count)
    }

    #[also(cuStreamGetCaptureInfo_v3_ptsz)]
    fn cuStreamGetCaptureInfo_v3(
        stream: On,
        status: Out<u32>,
        id: Out<u64>,
        graph: Out<Handle<Graph>>,
        nodes: Out<Nodes>,
        data: Out<In<EdgeData>>,
        count: Out<usize>,
    ) {
        let (driver, stream) = Driver::on(stream)?;
        if !driver.implicit_captures(stream)?.is_empty() {
            return Err(STREAM_CAPTURE_IMPLICIT.into());
        }
        require(
            data.is_null() || !nodes.is_null(),
            "the edges' data can only be had with their nodes",
        )?;
        let Some(handle) = driver.capture_of(stream) else { return status.set(NONE) };
        let capture = driver.captures.get(handle)?;
        id.offer(handle.0);
        if capture.spoiled {
            return status.set(INVALIDATED);
        }
        let frontier = capture.frontier(stream)?;
        if !nodes.is_null() && data.is_null() {
            refuse_loss(&frontier)?;
        }
        let (shown_nodes, shown_data) = capture.show(stream);
        graph.offer(capture.graph);
        nodes.offer(shown_nodes);
        data.offer(shown_data);
        count.offer(frontier.len());
        status.set(ACTIVE)
    }

    #[also(cuStreamUpdateCaptureDependencies_ptsz)]
    fn cuStreamUpdateCaptureDependencies(stream: On, nodes: Nodes, count: usize, flags: u32) {
        cuStreamUpdateCaptureDependencies_v2(stream, nodes, In::NOTHING, count, flags)
    }

    #[also(cuStreamUpdateCaptureDependencies_v2_ptsz)]
    fn cuStreamUpdateCaptureDependencies_v2(
        stream: On,
        nodes: Nodes,
        data: In<EdgeData>,
        count: usize,
        flags: u32,
    ) {
        const REPLACE: u32 = 1;
        let (mut driver, stream) = Driver::on(stream)?;
        known_flags(flags, REPLACE.into())?;
        let Some(handle) = driver.capture_of(stream) else {
            return Err(misuse(ILLEGAL_STATE, "this stream is not being captured"));
        };
        let graph = driver.captures.get(handle)?.graph;
        let edges = dependencies_in(&driver, graph, read_edges(nodes, data, count))?;
        let capture = driver.captures.get_mut(handle)?;
        if flags == REPLACE {
            capture.detach(stream)?;
        }
        capture.join(stream, &edges)
    }
);
