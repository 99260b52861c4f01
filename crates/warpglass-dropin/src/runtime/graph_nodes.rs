//! The nodes of graphs. Only kernels and copies have other parameters than the driver's.

use super::copy::{Copy3D, DEVICE_TO_HOST, HOST_TO_DEVICE, flat_fields, part_of};
use super::{as_in_driver, registry, runtime_calls};
use crate::api::Event;
use crate::api::graph::fields::{AnyFields, ShortKernelFields};
use crate::api::graph::nodes::*;
use crate::api::graph::{Found, Nodes, cuGraphNodeGetContainingGraph};
use crate::boundary::Result;
use crate::graph::{AllocationFields, EdgeData, HostFields, Kind, Request, Value};
use crate::handle::Handle;
use crate::pointer::{In, Out};
use crate::transfer::Fill;

type E = Handle<Event>;

/// In `cudaKernelNodeParams`, the function is the address of a `__global__` one.
fn kernel(given: In<ShortKernelFields>) -> Result<Request> {
    let mut fields = given.get()?;
    fields.function = registry::function(fields.function.0)?;
    Ok(fields.request())
}

fn strided(given: In<Copy3D>) -> Result<Request> {
    given.get()?.fields().map(Request::Copy)
}

fn flat(to: u64, from: u64, bytes: u64, kind: u32) -> Result<Request> {
    flat_fields(to, from, bytes, kind).map(Request::Copy)
}

fn to_symbol(symbol: u64, from: u64, bytes: u64, offset: u64, kind: u32) -> Result<Request> {
    flat(part_of(symbol, offset, bytes, kind, HOST_TO_DEVICE)?, from, bytes, kind)
}

fn from_symbol(to: u64, symbol: u64, bytes: u64, offset: u64, kind: u32) -> Result<Request> {
    flat(to, part_of(symbol, offset, bytes, kind, DEVICE_TO_HOST)?, bytes, kind)
}

fn any(fields: Out<AnyFields>) -> Result<Request> {
    match fields.as_input().get()?.kind {
        kind if kind == Kind::Kernel as u32 => kernel(AnyFields::body(fields).as_input()),
        kind if kind == Kind::Copy as u32 => strided(AnyFields::copy(fields)),
        _ => AnyFields::request(fields),
    }
}

as_in_driver!(runtime_calls:
    cudaGraphAddEmptyNode => cuGraphAddEmptyNode(out: Found, graph: G, after: Nodes, count: usize);
    cudaGraphNodeGetContainingGraph => cuGraphNodeGetContainingGraph(node: N, out: Out<G>);

    cudaGraphKernelNodeGetAttribute =>
        cuGraphKernelNodeGetAttribute(node: N, attribute: u32, out: Out<u32>);
    cudaGraphKernelNodeSetAttribute =>
        cuGraphKernelNodeSetAttribute(node: N, attribute: u32, value: In<Value>);
    cudaGraphKernelNodeCopyAttributes => cuGraphKernelNodeCopyAttributes(to: N, from: N);

    cudaGraphAddMemsetNode =>
        cuGraphAddMemsetNode(out: Found, graph: G, after: Nodes, count: usize, fields: In<Fill>);
    cudaGraphMemsetNodeGetParams => cuGraphMemsetNodeGetParams(node: N, out: Out<Fill>);
    cudaGraphMemsetNodeSetParams => cuGraphMemsetNodeSetParams(node: N, fields: In<Fill>);
    cudaGraphExecMemsetNodeSetParams =>
        cuGraphExecMemsetNodeSetParams(executable: X, node: N, fields: In<Fill>);

    cudaGraphAddHostNode => cuGraphAddHostNode(
        out: Found, graph: G, after: Nodes, count: usize, fields: In<HostFields>,
    );
    cudaGraphHostNodeGetParams => cuGraphHostNodeGetParams(node: N, out: Out<HostFields>);
    cudaGraphHostNodeSetParams => cuGraphHostNodeSetParams(node: N, fields: In<HostFields>);
    cudaGraphExecHostNodeSetParams =>
        cuGraphExecHostNodeSetParams(executable: X, node: N, fields: In<HostFields>);

    cudaGraphAddChildGraphNode =>
        cuGraphAddChildGraphNode(out: Found, graph: G, after: Nodes, count: usize, inner: G);
    cudaGraphChildGraphNodeGetGraph => cuGraphChildGraphNodeGetGraph(node: N, out: Out<G>);
    cudaGraphExecChildGraphNodeSetParams =>
        cuGraphExecChildGraphNodeSetParams(executable: X, node: N, inner: G);

    cudaGraphAddEventRecordNode =>
        cuGraphAddEventRecordNode(out: Found, graph: G, after: Nodes, count: usize, event: E);
    cudaGraphEventRecordNodeGetEvent => cuGraphEventRecordNodeGetEvent(node: N, out: Out<E>);
    cudaGraphEventRecordNodeSetEvent => cuGraphEventRecordNodeSetEvent(node: N, event: E);
    cudaGraphExecEventRecordNodeSetEvent =>
        cuGraphExecEventRecordNodeSetEvent(executable: X, node: N, event: E);
    cudaGraphAddEventWaitNode =>
        cuGraphAddEventWaitNode(out: Found, graph: G, after: Nodes, count: usize, event: E);
    cudaGraphEventWaitNodeGetEvent => cuGraphEventWaitNodeGetEvent(node: N, out: Out<E>);
    cudaGraphEventWaitNodeSetEvent => cuGraphEventWaitNodeSetEvent(node: N, event: E);
    cudaGraphExecEventWaitNodeSetEvent =>
        cuGraphExecEventWaitNodeSetEvent(executable: X, node: N, event: E);

    cudaGraphAddMemAllocNode => cuGraphAddMemAllocNode(
        out: Found, graph: G, after: Nodes, count: usize, fields: Out<AllocationFields>,
    );
    cudaGraphMemAllocNodeGetParams =>
        cuGraphMemAllocNodeGetParams(node: N, out: Out<AllocationFields>);
    cudaGraphAddMemFreeNode =>
        cuGraphAddMemFreeNode(out: Found, graph: G, after: Nodes, count: usize, address: u64);
    cudaGraphMemFreeNodeGetParams => cuGraphMemFreeNodeGetParams(node: N, out: Out<u64>);
);

/// Exports the calls that add a node, set its parameters, and set them in an executable graph.
macro_rules! node_calls {
    ($(
        $add:ident, $set:ident, $update:ident => $request:ident($($name:ident: $type:ty),*);
    )*) => {$(
        runtime_calls!(
            fn $add(out: Found, graph: G, after: Nodes, count: usize, $($name: $type),*) {
                add(out, graph, after, count, $request($($name),*))
            }

            fn $set(node: N, $($name: $type),*) {
                set(node, $request($($name),*))
            }

            fn $update(executable: X, node: N, $($name: $type),*) {
                update(executable, node, $request($($name),*))
            }
        );
    )*};
}

node_calls!(
    cudaGraphAddNode_12, cudaGraphNodeSetParams, cudaGraphExecNodeSetParams =>
        any(fields: Out<AnyFields>);
    cudaGraphAddKernelNode, cudaGraphKernelNodeSetParams, cudaGraphExecKernelNodeSetParams =>
        kernel(fields: In<ShortKernelFields>);
    cudaGraphAddMemcpyNode, cudaGraphMemcpyNodeSetParams, cudaGraphExecMemcpyNodeSetParams =>
        strided(fields: In<Copy3D>);
    cudaGraphAddMemcpyNode1D, cudaGraphMemcpyNodeSetParams1D, cudaGraphExecMemcpyNodeSetParams1D =>
        flat(to: u64, from: u64, bytes: u64, kind: u32);
    cudaGraphAddMemcpyNodeToSymbol, cudaGraphMemcpyNodeSetParamsToSymbol,
    cudaGraphExecMemcpyNodeSetParamsToSymbol =>
        to_symbol(symbol: u64, from: u64, bytes: u64, offset: u64, kind: u32);
    cudaGraphAddMemcpyNodeFromSymbol, cudaGraphMemcpyNodeSetParamsFromSymbol,
    cudaGraphExecMemcpyNodeSetParamsFromSymbol =>
        from_symbol(to: u64, symbol: u64, bytes: u64, offset: u64, kind: u32);
);

runtime_calls!(
    fn cudaGraphAddNode(
        out: Found,
        graph: G,
        after: Nodes,
        data: In<EdgeData>,
        count: usize,
        fields: Out<AnyFields>,
    ) {
        add_with_data(out, graph, (after, data, count), any(fields))
    }

    fn cudaGraphKernelNodeGetParams(node: N, out: Out<ShortKernelFields>) {
        let mut fields = ShortKernelFields::from(kernel_fields(node)?);
        fields.function = Handle::new(registry::symbol_of(fields.function));
        out.set(fields)
    }

    fn cudaGraphMemcpyNodeGetParams(node: N, out: Out<Copy3D>) {
        copy_fields(node, out)
    }
);
