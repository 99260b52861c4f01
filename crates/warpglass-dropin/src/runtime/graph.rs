//! Capture, the structure of graphs, executable graphs and user objects.

use super::{as_in_driver, runtime_calls};
use crate::api::Stream;
use crate::api::graph::capture::*;
use crate::api::graph::executable::*;
use crate::api::graph::nodes::{G, N, X};
use crate::api::graph::resources::*;
use crate::api::graph::*;
use crate::api::stream::HostFunction;
use crate::graph::{EdgeData, Kind, Mismatch, UserObject};
use crate::handle::Handle;
use crate::pointer::{In, Out, Text};

type On = Handle<Stream>;
type Object = Handle<UserObject>;

as_in_driver!(runtime_calls:
    cudaStreamBeginCapture | cudaStreamBeginCapture_ptsz =>
        cuStreamBeginCapture_v2(stream: On, mode: u32);
    cudaStreamBeginCaptureToGraph | cudaStreamBeginCaptureToGraph_ptsz =>
        cuStreamBeginCaptureToGraph(
            stream: On, graph: G, after: Nodes, data: In<EdgeData>, count: usize, mode: u32,
        );
    cudaStreamEndCapture | cudaStreamEndCapture_ptsz => cuStreamEndCapture(stream: On, out: Out<G>);
    cudaStreamIsCapturing | cudaStreamIsCapturing_ptsz =>
        cuStreamIsCapturing(stream: On, status: Out<u32>);
    cudaThreadExchangeStreamCaptureMode => cuThreadExchangeStreamCaptureMode(mode: Out<u32>);
    cudaStreamGetCaptureInfo | cudaStreamGetCaptureInfo_ptsz => cuStreamGetCaptureInfo_v3(
        stream: On, status: Out<u32>, id: Out<u64>, graph: Out<G>, nodes: Out<Nodes>,
        data: Out<In<EdgeData>>, count: Out<usize>,
    );
    cudaStreamGetCaptureInfo_v2 | cudaStreamGetCaptureInfo_v2_ptsz => cuStreamGetCaptureInfo_v2(
        stream: On, status: Out<u32>, id: Out<u64>, graph: Out<G>, nodes: Out<Nodes>,
        count: Out<usize>,
    );
    cudaStreamGetCaptureInfo_12 | cudaStreamGetCaptureInfo_12_ptsz =>
        cuStreamGetCaptureInfo(stream: On, status: Out<u32>, id: Out<u64>);
    cudaStreamUpdateCaptureDependencies | cudaStreamUpdateCaptureDependencies_ptsz =>
        cuStreamUpdateCaptureDependencies_v2(
            stream: On, nodes: Nodes, data: In<EdgeData>, count: usize, flags: u32,
        );
    cudaStreamUpdateCaptureDependencies_12 | cudaStreamUpdateCaptureDependencies_12_ptsz =>
        cuStreamUpdateCaptureDependencies(stream: On, nodes: Nodes, count: usize, flags: u32);

    cudaGraphCreate => cuGraphCreate(out: Out<G>, flags: u32);
    cudaGraphClone => cuGraphClone(out: Out<G>, graph: G);
    cudaGraphNodeFindInClone => cuGraphNodeFindInClone(out: Found, original: N, clone: G);
    cudaGraphDestroy => cuGraphDestroy(graph: G);
    cudaGraphDestroyNode => cuGraphDestroyNode(node: N);
    cudaGraphDebugDotPrint => cuGraphDebugDotPrint(graph: G, path: Text, details: u32);
    cudaGraphNodeGetType => cuGraphNodeGetType(node: N, kind: Out<Kind>);
    cudaGraphGetNodes => cuGraphGetNodes(graph: G, nodes: Found, count: Out<usize>);
    cudaGraphGetRootNodes => cuGraphGetRootNodes(graph: G, nodes: Found, count: Out<usize>);
    cudaGraphGetEdges => cuGraphGetEdges_v2(
        graph: G, from: Found, to: Found, data: Out<EdgeData>, count: Out<usize>,
    );
    cudaGraphGetEdges_12 => cuGraphGetEdges(graph: G, from: Found, to: Found, count: Out<usize>);
    cudaGraphNodeGetDependencies => cuGraphNodeGetDependencies_v2(
        node: N, nodes: Found, data: Out<EdgeData>, count: Out<usize>,
    );
    cudaGraphNodeGetDependencies_12 =>
        cuGraphNodeGetDependencies(node: N, nodes: Found, count: Out<usize>);
    cudaGraphNodeGetDependentNodes => cuGraphNodeGetDependentNodes_v2(
        node: N, nodes: Found, data: Out<EdgeData>, count: Out<usize>,
    );
    cudaGraphNodeGetDependentNodes_12 =>
        cuGraphNodeGetDependentNodes(node: N, nodes: Found, count: Out<usize>);
    cudaGraphAddDependencies => cuGraphAddDependencies_v2(
        graph: G, from: Nodes, to: Nodes, data: In<EdgeData>, count: usize,
    );
    cudaGraphAddDependencies_12 =>
        cuGraphAddDependencies(graph: G, from: Nodes, to: Nodes, count: usize);
    cudaGraphRemoveDependencies => cuGraphRemoveDependencies_v2(
        graph: G, from: Nodes, to: Nodes, data: In<EdgeData>, count: usize,
    );
    cudaGraphRemoveDependencies_12 =>
        cuGraphRemoveDependencies(graph: G, from: Nodes, to: Nodes, count: usize);

    cudaGraphInstantiate | cudaGraphInstantiateWithFlags =>
        cuGraphInstantiateWithFlags(out: Out<X>, graph: G, flags: u64);
    cudaGraphInstantiateWithParams | cudaGraphInstantiateWithParams_ptsz =>
        cuGraphInstantiateWithParams(out: Out<X>, graph: G, given: Out<InstantiateParameters>);
    cudaGraphExecGetFlags => cuGraphExecGetFlags(executable: X, flags: Out<u64>);
    cudaGraphExecDestroy => cuGraphExecDestroy(executable: X);
    cudaGraphExecUpdate => cuGraphExecUpdate_v2(executable: X, graph: G, out: Out<Mismatch>);
    cudaGraphUpload | cudaGraphUpload_ptsz => cuGraphUpload(executable: X, stream: On);
    cudaGraphLaunch | cudaGraphLaunch_ptsz => cuGraphLaunch(executable: X, stream: On);
    cudaGraphNodeSetEnabled => cuGraphNodeSetEnabled(executable: X, node: N, enabled: u32);
    cudaGraphNodeGetEnabled => cuGraphNodeGetEnabled(executable: X, node: N, enabled: Out<u32>);

    cudaUserObjectCreate => cuUserObjectCreate(
        out: Out<Object>, data: usize, destroy: Option<HostFunction>, count: u32, flags: u32,
    );
    cudaUserObjectRetain => cuUserObjectRetain(object: Object, count: u32);
    cudaUserObjectRelease => cuUserObjectRelease(object: Object, count: u32);
    cudaGraphRetainUserObject =>
        cuGraphRetainUserObject(graph: G, object: Object, count: u32, flags: u32);
    cudaGraphReleaseUserObject => cuGraphReleaseUserObject(graph: G, object: Object, count: u32);

    cudaDeviceGetGraphMemAttribute =>
        cuDeviceGetGraphMemAttribute(device: i32, attribute: u32, value: Out<u64>);
    cudaDeviceSetGraphMemAttribute =>
        cuDeviceSetGraphMemAttribute(device: i32, attribute: u32, value: In<u64>);
    cudaDeviceGraphMemTrim => cuDeviceGraphMemTrim(device: i32);
);
