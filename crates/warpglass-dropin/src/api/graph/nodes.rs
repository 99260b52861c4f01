//! Adding nodes of each type, and getting and setting their parameters.
//!
//! The calls that take a context for a copy or a fill ignore it: any context reaches all memory.

use super::fields::{AnyFields, ShortKernelFields};
use super::{Found, Nodes, dependencies_in, read_edges};
use crate::api::Event;
use crate::api::launch::Arguments;
use crate::api::values::ValuesFields;
use crate::boundary::{Result, entry_points};
use crate::code::INVALID_VALUE;
use crate::driver::Driver;
use crate::graph::{
    AllocationFields, EdgeData, Executable, Graph, HostFields, KernelFields, KernelNode, Kind,
    Node, Operation, Request, Value,
};
use crate::handle::Handle;
use crate::pointer::{In, Out};
use crate::transfer::{CopyFields, Fill};

pub fn add_with_data(
    out: Found,
    graph: Handle<Graph>,
    (after, data, count): (Nodes, In<EdgeData>, usize),
    request: Result<Request>,
) -> Result {
    let mut driver = Driver::lock()?;
    out.required()?;
    let after = dependencies_in(&driver, graph, read_edges(after, data, count))?;
    out.set(driver.add_node(graph, &after, request?)?)
}

pub fn add(
    out: Found,
    to: Handle<Graph>,
    after: Nodes,
    count: usize,
    what: Result<Request>,
) -> Result {
    add_with_data(out, to, (after, In::NOTHING, count), what)
}

pub fn set(node: Handle<Node>, request: Result<Request>) -> Result {
    Driver::lock()?.set_node(node, request?)
}

pub fn update(
    executable: Handle<Executable>,
    node: Handle<Node>,
    request: Result<Request>,
) -> Result {
    Driver::lock()?.update_node(executable, node, request?)
}

/// Gives the parameters of a node, if it is of the kind that the pattern is for.
macro_rules! get {
    ($out:ident, $node:ident, $kind:ident($parameters:ident) => $value:expr) => {{
        let driver = Driver::lock()?;
        let task = &driver.nodes.get($node)?.task;
        match &task.operation {
            Operation::$kind($parameters) => $out.set($value),
            _ => task.kind().refuse_as(Kind::$kind),
        }
    }};
}

pub fn kernel_fields(node: Handle<Node>) -> Result<KernelFields> {
    let mut driver = Driver::lock()?;
    let node = driver.nodes.get_mut(node)?;
    let KernelNode { call, kernel, .. } = node.task.kernel()?.clone();
    Ok(KernelFields {
        function: call.function,
        grid: call.shape.grid,
        block: call.shape.block,
        shared_bytes: call.shape.shared_bytes,
        arguments: Arguments { each: node.lend(), extra: In::NOTHING },
        kernel,
        context: call.context,
    })
}

pub fn copy_fields<T: From<CopyFields>>(node: Handle<Node>, out: Out<T>) -> Result {
    get!(out, node, Copy(fields) => T::from(**fields))
}

fn change_kernel(
    driver: &mut Driver,
    node: Handle<Node>,
    change: impl FnOnce(&mut KernelNode) -> Result,
) -> Result {
    let task = &mut driver.nodes.get_mut(node)?.task;
    let mut kernel = task.kernel()?.clone();
    change(&mut kernel).map(|()| *task = kernel.task())
}

fn child(graph: Handle<Graph>) -> Result<Request> {
    Ok(Request::Child { graph, moved: false })
}

pub type G = Handle<Graph>;
pub type N = Handle<Node>;
pub type X = Handle<Executable>;

entry_points!(
    fn cuGraphAddNode(out: Found, graph: G, after: Nodes, count: usize, fields: Out<AnyFields>) {
        add(out, graph, after, count, AnyFields::request(fields))
    }

    #[also(cuGraphAddNode_v3)]
    fn cuGraphAddNode_v2(
        out: Found,
        graph: G,
        after: Nodes,
        data: In<EdgeData>,
        count: usize,
        fields: Out<AnyFields>,
    ) {
        add_with_data(out, graph, (after, data, count), AnyFields::request(fields))
    }

    #[also(cuGraphNodeSetParams_v2)]
    fn cuGraphNodeSetParams(node: N, fields: Out<AnyFields>) {
        set(node, AnyFields::request(fields))
    }

    fn cuGraphExecNodeSetParams(executable: X, node: N, fields: Out<AnyFields>) {
        update(executable, node, AnyFields::request(fields))
    }

    fn cuGraphAddEmptyNode(out: Found, graph: G, after: Nodes, count: usize) {
        add(out, graph, after, count, Ok(Request::Empty))
    }

    fn cuGraphAddKernelNode(
        out: Found,
        graph: G,
        after: Nodes,
        count: usize,
        fields: In<ShortKernelFields>,
    ) {
        add(out, graph, after, count, fields.get().map(ShortKernelFields::request))
    }

    fn cuGraphAddKernelNode_v2(
        out: Found,
        graph: G,
        after: Nodes,
        count: usize,
        fields: In<KernelFields>,
    ) {
        add(out, graph, after, count, fields.get().map(Request::Kernel))
    }

    fn cuGraphKernelNodeGetParams(node: N, out: Out<ShortKernelFields>) {
        out.set(kernel_fields(node)?.into())
    }

    fn cuGraphKernelNodeGetParams_v2(node: N, out: Out<KernelFields>) {
        out.set(kernel_fields(node)?)
    }

    fn cuGraphKernelNodeSetParams(node: N, fields: In<ShortKernelFields>) {
        set(node, fields.get().map(ShortKernelFields::request))
    }

    fn cuGraphKernelNodeSetParams_v2(node: N, fields: In<KernelFields>) {
        set(node, fields.get().map(Request::Kernel))
    }

    fn cuGraphExecKernelNodeSetParams(executable: X, node: N, fields: In<ShortKernelFields>) {
        update(executable, node, fields.get().map(ShortKernelFields::request))
    }

    fn cuGraphExecKernelNodeSetParams_v2(executable: X, node: N, fields: In<KernelFields>) {
        update(executable, node, fields.get().map(Request::Kernel))
    }

    fn cuGraphKernelNodeGetAttribute(node: N, attribute: u32, out: Out<u32>) {
        let driver = Driver::lock()?;
        // No finding: a program built with newer headers may ask about newer features.
        let value =
            driver.nodes.get(node)?.task.kernel()?.hints.get(attribute).ok_or(INVALID_VALUE)?;
        out.set_all(value.len(), value.iter().copied())
    }

    fn cuGraphKernelNodeSetAttribute(node: N, attribute: u32, value: In<Value>) {
        change_kernel(&mut Driver::lock()?, node, |it| it.hints.set(attribute, value.get()?))
    }

    fn cuGraphKernelNodeCopyAttributes(to: N, from: N) {
        let mut driver = Driver::lock()?;
        let hints = driver.nodes.get(from)?.task.kernel()?.hints;
        change_kernel(&mut driver, to, |kernel| {
            kernel.hints = hints;
            Ok(())
        })
    }

    fn cuGraphAddMemcpyNode(
        out: Found,
        graph: G,
        after: Nodes,
        count: usize,
        fields: In<CopyFields>,
    ) {
        add(out, graph, after, count, fields.get().map(Request::Copy))
    }

    fn cuGraphMemcpyNodeGetParams(node: N, out: Out<CopyFields>) {
        copy_fields(node, out)
    }

    fn cuGraphMemcpyNodeSetParams(node: N, fields: In<CopyFields>) {
        set(node, fields.get().map(Request::Copy))
    }

    fn cuGraphExecMemcpyNodeSetParams(executable: X, node: N, fields: In<CopyFields>) {
        update(executable, node, fields.get().map(Request::Copy))
    }

    fn cuGraphAddMemsetNode(out: Found, graph: G, after: Nodes, count: usize, fields: In<Fill>) {
        add(out, graph, after, count, fields.get().map(Request::Fill))
    }

    fn cuGraphMemsetNodeGetParams(node: N, out: Out<Fill>) {
        get!(out, node, Fill(fill) => *fill)
    }

    fn cuGraphMemsetNodeSetParams(node: N, fields: In<Fill>) {
        set(node, fields.get().map(Request::Fill))
    }

    fn cuGraphExecMemsetNodeSetParams(executable: X, node: N, fields: In<Fill>) {
        update(executable, node, fields.get().map(Request::Fill))
    }

    fn cuGraphAddHostNode(
        out: Found,
        graph: G,
        after: Nodes,
        count: usize,
        fields: In<HostFields>,
    ) {
        add(out, graph, after, count, fields.get().map(Request::Host))
    }

    fn cuGraphHostNodeGetParams(node: N, out: Out<HostFields>) {
        get!(out, node, Host(fields) => *fields)
    }

    fn cuGraphHostNodeSetParams(node: N, fields: In<HostFields>) {
        set(node, fields.get().map(Request::Host))
    }

    fn cuGraphExecHostNodeSetParams(executable: X, node: N, fields: In<HostFields>) {
        update(executable, node, fields.get().map(Request::Host))
    }

    fn cuGraphAddChildGraphNode(out: Found, graph: G, after: Nodes, count: usize, inner: G) {
        add(out, graph, after, count, child(inner))
    }

    fn cuGraphChildGraphNodeGetGraph(node: N, out: Out<G>) {
        get!(out, node, Child(graph) => *graph)
    }

    fn cuGraphExecChildGraphNodeSetParams(executable: X, node: N, inner: G) {
        update(executable, node, child(inner))
    }

    fn cuGraphAddEventRecordNode(
        out: Found,
        graph: G,
        after: Nodes,
        count: usize,
        event: Handle<Event>,
    ) {
        add(out, graph, after, count, Ok(Request::Record(event)))
    }

    fn cuGraphEventRecordNodeGetEvent(node: N, out: Out<Handle<Event>>) {
        get!(out, node, Record(event) => *event)
    }

    fn cuGraphEventRecordNodeSetEvent(node: N, event: Handle<Event>) {
        set(node, Ok(Request::Record(event)))
    }

    fn cuGraphExecEventRecordNodeSetEvent(executable: X, node: N, event: Handle<Event>) {
        update(executable, node, Ok(Request::Record(event)))
    }

    fn cuGraphAddEventWaitNode(
        out: Found,
        graph: G,
        after: Nodes,
        count: usize,
        event: Handle<Event>,
    ) {
        add(out, graph, after, count, Ok(Request::Wait(event)))
    }

    fn cuGraphEventWaitNodeGetEvent(node: N, out: Out<Handle<Event>>) {
        get!(out, node, Wait(event) => *event)
    }

    fn cuGraphEventWaitNodeSetEvent(node: N, event: Handle<Event>) {
        set(node, Ok(Request::Wait(event)))
    }

    fn cuGraphExecEventWaitNodeSetEvent(executable: X, node: N, event: Handle<Event>) {
        update(executable, node, Ok(Request::Wait(event)))
    }

    fn cuGraphAddMemAllocNode(
        out: Found,
        graph: G,
        after: Nodes,
        count: usize,
        fields: Out<AllocationFields>,
    ) {
        add(out, graph, after, count, Ok(Request::Allocate(fields)))
    }

    fn cuGraphMemAllocNodeGetParams(node: N, out: Out<AllocationFields>) {
        get!(out, node, Allocate(memory) => memory.fields())
    }

    fn cuGraphAddMemFreeNode(out: Found, graph: G, after: Nodes, count: usize, address: u64) {
        add(out, graph, after, count, Ok(Request::Free(address)))
    }

    fn cuGraphMemFreeNodeGetParams(node: N, out: Out<u64>) {
        get!(out, node, Free(memory) => memory.address())
    }

    fn cuGraphAddBatchMemOpNode(
        out: Found,
        graph: G,
        after: Nodes,
        count: usize,
        fields: In<ValuesFields>,
    ) {
        add(out, graph, after, count, fields.get().map(Request::Values))
    }

    fn cuGraphBatchMemOpNodeGetParams(node: N, out: Out<ValuesFields>) {
        let operations = Driver::lock()?.nodes.get_mut(node)?.lend();
        get!(out, node, Values(batch) => batch.fields(operations))
    }

    fn cuGraphBatchMemOpNodeSetParams(node: N, fields: In<ValuesFields>) {
        set(node, fields.get().map(Request::Values))
    }

    fn cuGraphExecBatchMemOpNodeSetParams(executable: X, node: N, fields: In<ValuesFields>) {
        update(executable, node, fields.get().map(Request::Values))
    }
);
