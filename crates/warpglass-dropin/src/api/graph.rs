//! Graphs: their structure here, and the rest of their chapter in the files below.

pub mod capture;
mod drawing;
pub mod executable;
pub mod fields;
pub mod nodes;
pub mod resources;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::boundary::{Result, entry_points, known_flags, misuse, require};
use crate::code::{INVALID_VALUE, LOSSY_QUERY, OPERATING_SYSTEM};
use crate::driver::Driver;
use crate::graph::{Edge, EdgeData, Graph, Kind, Node};
use crate::handle::Handle;
use crate::pointer::{In, Out, Text};

/// An array of nodes that a call reads, or one that it fills.
pub type Nodes = In<Handle<Node>>;
pub type Found = Out<Handle<Node>>;

/// Reads a list of dependencies, whose data may be left out.
fn read_edges(
    nodes: Nodes,
    data: In<EdgeData>,
    count: usize,
) -> impl Iterator<Item = Result<Edge>> {
    (0..count).map(move |index| {
        let data = if data.is_null() { EdgeData::default() } else { data.nth(index)? };
        Ok(Edge { node: nodes.nth(index)?, data })
    })
}

/// Reads the dependencies for a node of `graph`. A wild count ends at the first bad handle.
fn dependencies_in(
    driver: &Driver,
    graph: Handle<Graph>,
    edges: impl Iterator<Item = Result<Edge>>,
) -> Result<Vec<Edge>> {
    driver.graphs.get(graph)?;
    edges.map(|edge| edge.and_then(|edge| driver.node_of(graph, edge.node).map(|_| edge))).collect()
}

/// Refuses to show edges without their data, if they have any.
fn refuse_loss(edges: &[Edge]) -> Result {
    if edges.iter().any(|edge| edge.data != EdgeData::default()) {
        return Err(misuse(LOSSY_QUERY, "an edge has data, and there is no array to put it in")
            .help("use the form of this call that takes `edgeData`, and pass that"));
    }
    Ok(())
}

/// Gives the length of a list, or fills the caller's arrays, whose length `count` holds at first.
fn give(edges: &[Edge], nodes: Found, data: Out<EdgeData>, count: Out<usize>) -> Result {
    if nodes.is_null() {
        require(data.is_null(), "the edges' data can only be had with their nodes")?;
        return count.set(edges.len());
    }
    let room = count.as_input().get()?;
    require(room > 0, "the count must hold the length of the array, and is 0")?;
    let padding = Edge { node: Handle::NULL, data: EdgeData::default() };
    let padded = || edges.iter().chain(std::iter::repeat(&padding));
    match data.is_null() {
        true => refuse_loss(edges)?,
        false => data.set_all(room, padded().map(|edge| edge.data))?,
    }
    nodes.set_all(room, padded().map(|edge| edge.node))?;
    count.set(room.min(edges.len()))
}

fn plain(nodes: impl Iterator<Item = Handle<Node>>) -> Vec<Edge> {
    nodes.map(|node| Edge { node, data: EdgeData::default() }).collect()
}

/// As on hardware, the edges before one that is refused stay changed.
fn change_edges(
    change: fn(&mut Driver, Handle<Graph>, Edge, Handle<Node>) -> Result,
    graph: Handle<Graph>,
    from: impl Iterator<Item = Result<Edge>>,
    to: Nodes,
) -> Result {
    let mut driver = Driver::lock()?;
    driver.graphs.get(graph)?;
    from.enumerate().try_for_each(|(index, from)| change(&mut driver, graph, from?, to.nth(index)?))
}

entry_points!(
    fn cuGraphCreate(out: Out<Handle<Graph>>, flags: u32) {
        let mut driver = Driver::lock()?;
        out.required().and(known_flags(flags, 0))?;
        out.set(driver.graphs.insert(Graph::default()))
    }

    fn cuGraphClone(out: Out<Handle<Graph>>, graph: Handle<Graph>) {
        let mut driver = Driver::lock()?;
        out.required()?.set(driver.clone_graph(graph)?)
    }

    fn cuGraphNodeFindInClone(out: Found, original: Handle<Node>, clone: Handle<Graph>) {
        let driver = Driver::lock()?;
        driver.nodes.get(original)?;
        let twin = driver.graphs.get(clone)?.twins.get(&original);
        out.set(*twin.filter(|&&twin| driver.nodes.get(twin).is_ok()).ok_or_else(|| {
            misuse(INVALID_VALUE, "this graph has no clone of this node")
                .help("pass a node that the original had when it was cloned")
        })?)
    }

    fn cuGraphDestroy(graph: Handle<Graph>) {
        Driver::lock()?.destroy_graph(graph)
    }

    fn cuGraphDestroyNode(node: Handle<Node>) {
        Driver::lock()?.destroy_node(node)
    }

    fn cuGraphNodeGetType(node: Handle<Node>, kind: Out<Kind>) {
        kind.set(Driver::lock()?.nodes.get(node)?.task.kind())
    }

    fn cuGraphNodeGetContainingGraph(node: Handle<Node>, out: Out<Handle<Graph>>) {
        out.set(Driver::lock()?.nodes.get(node)?.graph)
    }

    fn cuGraphGetNodes(graph: Handle<Graph>, nodes: Found, count: Out<usize>) {
        let all = plain(Driver::lock()?.graphs.get(graph)?.nodes.iter().copied());
        give(&all, nodes, Out::NOWHERE, count)
    }

    fn cuGraphGetRootNodes(graph: Handle<Graph>, nodes: Found, count: Out<usize>) {
        let driver = Driver::lock()?;
        let is_root = |&node: &_| driver.nodes.get(node).is_ok_and(|it| it.dependencies.is_empty());
        let newest_first = driver.graphs.get(graph)?.nodes.iter().copied().rev();
        give(&plain(newest_first.filter(is_root)), nodes, Out::NOWHERE, count)
    }

    fn cuGraphGetEdges(graph: Handle<Graph>, from: Found, to: Found, count: Out<usize>) {
        cuGraphGetEdges_v2(graph, from, to, Out::NOWHERE, count)
    }

    fn cuGraphGetEdges_v2(
        graph: Handle<Graph>,
        from: Found,
        to: Found,
        data: Out<EdgeData>,
        count: Out<usize>,
    ) {
        let (driver, mut starts, mut ends) = (Driver::lock()?, Vec::new(), Vec::new());
        for &node in &driver.graphs.get(graph)?.nodes {
            ends.extend_from_slice(&driver.nodes.get(node)?.dependents);
            starts.resize(ends.len(), node);
        }
        require(from.is_null() == to.is_null(), "pass arrays for both ends, or for neither")?;
        if from.is_null() {
            return give(&ends, to, data, count);
        }
        let room = count.as_input().get()?;
        give(&ends, to, data, count)?;
        from.set_all(room, starts.into_iter().chain(std::iter::repeat(Handle::NULL)))
    }

    fn cuGraphNodeGetDependencies(node: Handle<Node>, nodes: Found, count: Out<usize>) {
        cuGraphNodeGetDependencies_v2(node, nodes, Out::NOWHERE, count)
    }

    fn cuGraphNodeGetDependencies_v2(
        node: Handle<Node>,
        nodes: Found,
        data: Out<EdgeData>,
        count: Out<usize>,
    ) {
        give(&Driver::lock()?.nodes.get(node)?.dependencies, nodes, data, count)
    }

    fn cuGraphNodeGetDependentNodes(node: Handle<Node>, nodes: Found, count: Out<usize>) {
        cuGraphNodeGetDependentNodes_v2(node, nodes, Out::NOWHERE, count)
    }

    fn cuGraphNodeGetDependentNodes_v2(
        node: Handle<Node>,
        nodes: Found,
        data: Out<EdgeData>,
        count: Out<usize>,
    ) {
        give(&Driver::lock()?.nodes.get(node)?.dependents, nodes, data, count)
    }

    fn cuGraphAddDependencies(graph: Handle<Graph>, from: Nodes, to: Nodes, count: usize) {
        cuGraphAddDependencies_v2(graph, from, to, In::NOTHING, count)
    }

    fn cuGraphAddDependencies_v2(
        graph: Handle<Graph>,
        from: Nodes,
        to: Nodes,
        data: In<EdgeData>,
        count: usize,
    ) {
        change_edges(Driver::add_edge, graph, read_edges(from, data, count), to)
    }

    fn cuGraphRemoveDependencies(graph: Handle<Graph>, from: Nodes, to: Nodes, count: usize) {
        cuGraphRemoveDependencies_v2(graph, from, to, In::NOTHING, count)
    }

    fn cuGraphRemoveDependencies_v2(
        graph: Handle<Graph>,
        from: Nodes,
        to: Nodes,
        data: In<EdgeData>,
        count: usize,
    ) {
        change_edges(Driver::remove_edge, graph, read_edges(from, data, count), to)
    }

    fn cuGraphDebugDotPrint(graph: Handle<Graph>, path: Text, _details: u32) {
        let text = drawing::draw(&Driver::lock()?, graph)?;
        let path = Path::new(OsStr::from_bytes(path.bytes()?));
        std::fs::write(path, text).map_err(|_| OPERATING_SYSTEM.into())
    }
);
