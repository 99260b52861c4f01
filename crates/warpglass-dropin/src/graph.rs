//! Graphs: nodes and the edges between them, whether a program builds them or a capture does.
//!
//! - `task` is what a node does, checked when the node is made.
//! - `executable` is a graph's frozen copy, and the rules for updating one.
//! - `schedule` and `launch` run it so that the virtual GPU sees just the order of its edges.
//! - `memory` is what graphs allocate, and `user_object` what they keep alive for the program.

mod executable;
mod hints;
mod launch;
mod memory;
mod schedule;
mod task;
mod user_object;

use std::collections::{HashMap, HashSet};

pub use executable::{Executable, Mismatch, Outcome};
pub use hints::{Hints, Value};
pub use memory::{AllocationFields, GraphPool};
pub use task::{HostFields, KernelFields, KernelNode, Kind, Operation, Request, Task};
pub use user_object::{Holder, Reference, UserObject};

use crate::boundary::{Result, misuse, require, unsupported};
use crate::code::{Code, ILLEGAL_STATE, INVALID_VALUE, NOT_SUPPORTED};
use crate::driver::Driver;
use crate::handle::{Handle, Object};

/// How deep child graphs may nest. They are walked by recursion.
const MAX_DEPTH: usize = 64;

#[derive(Default)]
pub struct Graph {
    /// Oldest first.
    pub nodes: Vec<Handle<Node>>,
    /// The graph of the child node that owns this one.
    parent: Option<Handle<Graph>>,
    /// Whether the program made it, and then gave it to that node.
    moved: bool,
    pub references: Vec<Reference>,
    /// In a clone: its own node for each of the original's.
    pub twins: HashMap<Handle<Node>, Handle<Node>>,
}

impl Object for Graph {
    const TAG: u64 = 10;
    const NOUN: &str = "graph";
    const IF_NULL: Code = INVALID_VALUE;
}

pub struct Node {
    pub graph: Handle<Graph>,
    pub task: Task,
    /// Both lists are in the order in which the edges were added.
    pub dependencies: Vec<Edge>,
    pub dependents: Vec<Edge>,
    /// The arrays that the program has been shown of this node's parameters.
    pub lent: Vec<u64>,
}

impl Object for Node {
    const TAG: u64 = 14;
    const NOUN: &str = "graph node";
    const IF_NULL: Code = INVALID_VALUE;
}

/// An edge, as one of its nodes sees it.
#[derive(Clone, Copy)]
pub struct Edge {
    pub node: Handle<Node>,
    pub data: EdgeData,
}

/// `CUgraphEdgeData`. It lets a kernel start before the one that it depends on has ended. Whether
/// it then waits for its inputs is not checked: every edge counts as a full wait.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct EdgeData([u8; 8]);

impl EdgeData {
    pub const PROGRAMMATIC: Self = Self([1, 0, 1, 0, 0, 0, 0, 0]);

    fn check(self, from: Kind, to: Kind) -> Result {
        let fits = match self.0 {
            [0, 0, 0, 0, 0, 0, 0, 0] => true,
            [2, 0, 0, 0, 0, 0, 0, 0] => from == Kind::Kernel,
            [1 | 2, 0, 1, 0, 0, 0, 0, 0] => from == Kind::Kernel && to == Kind::Kernel,
            _ => false,
        };
        require(fits, "an edge between these nodes cannot have these ports and this type")
    }
}

impl Driver {
    /// A node, which must be one of this graph's.
    pub fn node_of(&self, graph: Handle<Graph>, node: Handle<Node>) -> Result<&Node> {
        let node = self.nodes.get(node)?;
        require(node.graph == graph, "this node belongs to another graph").map(|()| node)
    }

    pub fn add_node(
        &mut self,
        graph: Handle<Graph>,
        dependencies: &[Edge],
        request: Request,
    ) -> Result<Handle<Node>> {
        self.check_dependencies(graph, dependencies, request.kind())?;
        let task = self.realize(request, graph)?;
        self.insert_node(graph, dependencies, task)
    }

    pub fn check_dependencies(&self, graph: Handle<Graph>, edges: &[Edge], to: Kind) -> Result {
        self.graphs.get(graph)?;
        let mut seen = HashSet::new();
        edges.iter().try_for_each(|edge| {
            edge.data.check(self.node_of(graph, edge.node)?.task.kind(), to)?;
            require(seen.insert(edge.node), "a dependency is listed twice")
        })
    }

    /// Adds a node whose dependencies have been checked.
    pub fn insert_node(
        &mut self,
        graph: Handle<Graph>,
        edges: &[Edge],
        task: Task,
    ) -> Result<Handle<Node>> {
        let node = self.nodes.next();
        self.graphs.get_mut(graph)?.nodes.push(node);
        let (dependencies, dependents, lent) = Default::default();
        self.nodes.insert(Node { graph, task, dependencies, dependents, lent });
        edges.iter().try_for_each(|&edge| self.link(edge, node))?;
        Ok(node)
    }

    fn link(&mut self, from: Edge, to: Handle<Node>) -> Result {
        self.nodes.get_mut(to)?.dependencies.push(from);
        self.nodes.get_mut(from.node)?.dependents.push(Edge { node: to, ..from });
        Ok(())
    }

    fn unlink(&mut self, from: Handle<Node>, to: Handle<Node>) -> Result {
        self.nodes.get_mut(to)?.dependencies.retain(|edge| edge.node != from);
        self.nodes.get_mut(from)?.dependents.retain(|edge| edge.node != to);
        Ok(())
    }

    fn has_edge(&self, graph: Handle<Graph>, from: Handle<Node>, to: Handle<Node>) -> Result<bool> {
        self.node_of(graph, from)?;
        Ok(self.node_of(graph, to)?.dependencies.iter().any(|edge| edge.node == from))
    }

    /// As on hardware, an edge that closes a cycle is accepted, and instantiation then fails.
    pub fn add_edge(&mut self, graph: Handle<Graph>, from: Edge, to: Handle<Node>) -> Result {
        require(!self.has_edge(graph, from.node, to)?, "the graph has this edge already")?;
        require(from.node != to, "a node cannot depend on itself")?;
        from.data.check(self.nodes.get(from.node)?.task.kind(), self.nodes.get(to)?.task.kind())?;
        self.link(from, to)
    }

    pub fn remove_edge(&mut self, graph: Handle<Graph>, from: Edge, to: Handle<Node>) -> Result {
        require(self.has_edge(graph, from.node, to)?, "the graph has no such edge")?;
        self.refuse_with_memory(graph, "lose an edge")?;
        self.unlink(from.node, to)
    }

    pub fn destroy_node(&mut self, handle: Handle<Node>) -> Result {
        let node = self.nodes.get(handle)?;
        let (graph, from, to) = (node.graph, node.dependencies.clone(), node.dependents.clone());
        self.refuse_while_captured(graph)?;
        self.refuse_with_memory(graph, "lose a node")?;
        from.iter().try_for_each(|edge| self.unlink(edge.node, handle))?;
        to.iter().try_for_each(|edge| self.unlink(handle, edge.node))?;
        self.graphs.get_mut(graph)?.nodes.retain(|&other| other != handle);
        let node = self.nodes.remove(handle)?;
        self.discard_child(&node.task)
    }

    pub fn destroy_graph(&mut self, graph: Handle<Graph>) -> Result {
        let is_own = self.graphs.get(graph)?.parent.is_none();
        require(is_own, "this graph belongs to a child node, and is destroyed with it")?;
        self.refuse_while_captured(graph)?;
        self.discard_graph(graph)
    }

    pub fn discard_graph(&mut self, graph: Handle<Graph>) -> Result {
        self.graphs.remove(graph)?.nodes.into_iter().try_for_each(|node| {
            let node = self.nodes.remove(node)?;
            self.discard_child(&node.task)
        })
    }

    pub fn discard_child(&mut self, task: &Task) -> Result {
        task.child().map_or(Ok(()), |child| self.discard_graph(child))
    }

    pub fn clone_graph(&mut self, original: Handle<Graph>) -> Result<Handle<Graph>> {
        self.refuse_with_memory(original, "be cloned")?;
        let Graph { nodes, references, .. } = self.graphs.get(original)?;
        let (nodes, references) = (nodes.clone(), references.clone());
        let clone = self.graphs.insert(Graph { references, ..Graph::default() });
        let mut twins = HashMap::new();
        for &node in &nodes {
            let mut task = self.nodes.get(node)?.task.clone();
            if let Operation::Child(child) = &mut task.operation {
                *child = self.clone_graph(*child)?;
                self.graphs.get_mut(*child)?.parent = Some(clone);
            }
            twins.insert(node, self.insert_node(clone, &[], task)?);
        }
        for &node in &nodes {
            for edge in self.nodes.get(node)?.dependencies.clone() {
                self.link(Edge { node: twins[&edge.node], ..edge }, twins[&node])?;
            }
        }
        self.graphs.get_mut(clone)?.twins = twins;
        Ok(clone)
    }

    /// The graph for a new child node of `parent` to own: `child` itself, or its clone.
    fn embed(
        &mut self,
        child: Handle<Graph>,
        parent: Handle<Graph>,
        moved: bool,
    ) -> Result<Handle<Graph>> {
        self.refuse_moved(child, "be the child of another")?;
        require(self.lineage(parent).all(|it| it != child), "a graph cannot contain itself")?;
        if self.lineage(parent).count() + self.height(child)? > MAX_DEPTH {
            return Err(unsupported(format_args!("graphs nested more than {MAX_DEPTH} deep")));
        }
        let child = if moved {
            require(self.graphs.get(child)?.parent.is_none(), "a child node owns this graph")?;
            self.refuse_while_captured(child).map(|()| child)?
        } else {
            self.clone_graph(child)?
        };
        let graph = self.graphs.get_mut(child)?;
        (graph.parent, graph.moved) = (Some(parent), moved);
        Ok(child)
    }

    /// A graph, its parent, and so on.
    fn lineage(&self, graph: Handle<Graph>) -> impl Iterator<Item = Handle<Graph>> {
        std::iter::successors(Some(graph), |&graph| self.graphs.get(graph).ok()?.parent)
    }

    fn height(&self, graph: Handle<Graph>) -> Result<usize> {
        let mut children = self.tasks(graph)?.filter_map(Task::child);
        children.try_fold(1, |most, child| Ok(most.max(1 + self.height(child)?)))
    }

    fn tasks(&self, graph: Handle<Graph>) -> Result<impl Iterator<Item = &Task>> {
        let nodes = self.graphs.get(graph)?.nodes.iter();
        Ok(nodes.filter_map(|&node| Some(&self.nodes.get(node).ok()?.task)))
    }

    fn has_memory(&self, graph: Handle<Graph>) -> bool {
        let has = |task: &Task| {
            matches!(task.kind(), Kind::Allocate | Kind::Free)
                || task.child().is_some_and(|child| self.has_memory(child))
        };
        self.tasks(graph).is_ok_and(|mut tasks| tasks.any(has))
    }

    fn refuse_with_memory(&self, graph: Handle<Graph>, deed: &str) -> Result {
        let message = || format!("a graph that allocates or frees memory cannot {deed}");
        if self.has_memory(graph) { Err(misuse(NOT_SUPPORTED, message())) } else { Ok(()) }
    }

    fn refuse_moved(&self, graph: Handle<Graph>, deed: &str) -> Result {
        let message = || format!("a graph that was moved into a child node cannot {deed}");
        if self.graphs.get(graph)?.moved { Err(misuse(NOT_SUPPORTED, message())) } else { Ok(()) }
    }

    pub fn refuse_while_captured(&self, graph: Handle<Graph>) -> Result {
        if self.captures.iter().any(|(_, capture)| capture.graph == graph) {
            return Err(misuse(ILLEGAL_STATE, "a stream is being captured into this graph")
                .help("end that capture first"));
        }
        Ok(())
    }
}
