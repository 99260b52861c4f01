//! Executable graphs: making one, and changing what its nodes do while its shape stays.

use std::collections::HashMap;
use std::sync::Arc;

use warpglass_vm as vm;

use super::schedule::Schedule;
use super::{EdgeData, Graph, Kind, Node, Operation, Reference, Request, Task};
use crate::backlog::Work;
use crate::boundary::{Failure, Result, known_flags, misuse, require, unsupported};
use crate::code::{Code, GRAPH_EXEC_UPDATE_FAILURE, INVALID_VALUE, NOT_SUPPORTED};
use crate::driver::Driver;
use crate::handle::{Handle, Object};

// `CUgraphInstantiate_flags`.
const AUTO_FREE: u64 = 1;
const DEVICE_LAUNCH: u64 = 4;
const NODE_PRIORITY: u64 = 8;

pub struct Executable {
    pub(super) frozen: Frozen,
    pub(super) schedule: Arc<Schedule>,
    /// Counts from 1, for findings.
    pub(super) number: u64,
    /// The end of its last launch, which the next one waits for.
    pub(super) finished: vm::Event,
    source: Handle<Graph>,
    /// Which step each of the source's nodes became.
    positions: HashMap<Handle<Node>, usize>,
    flags: u64,
}

impl Object for Executable {
    const TAG: u64 = 11;
    const NOUN: &str = "executable graph";
    const IF_NULL: Code = INVALID_VALUE;
}

/// A copy of a graph and of all its child graphs.
#[derive(Default)]
pub(super) struct Frozen {
    /// A child node comes before the nodes of its graph.
    pub steps: Vec<Step>,
    /// The steps of the outermost graph.
    top: Vec<usize>,
    pub references: Vec<Reference>,
}

pub(super) struct Step {
    node: Handle<Node>,
    pub task: Task,
    pub enabled: bool,
    dependencies: Vec<(usize, EdgeData)>,
    is_last: bool,
    /// For a child node, the steps of its graph.
    inner: Vec<usize>,
}

/// `CUgraphExecUpdateResult`.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Outcome {
    Updated,
    Failed,
    Topology,
    NodeType,
    Parameters = 5,
    Function = 7,
    Attributes,
}

/// `CUgraphExecUpdateResultInfo`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Mismatch {
    pub outcome: Outcome,
    pub node: Handle<Node>,
    pub dependency: Handle<Node>,
}

impl From<Outcome> for Mismatch {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, node: Handle::NULL, dependency: Handle::NULL }
    }
}

impl Frozen {
    /// The nodes of a child graph that depend on none wait for what their child node depends on,
    /// and that node stands for their end.
    fn schedule(&self) -> std::result::Result<Schedule, usize> {
        let listed = |step: &Step| step.dependencies.iter().map(|&(other, _)| other).collect();
        let mut lists: Vec<Vec<usize>> = self.steps.iter().map(listed).collect();
        for (index, step) in self.steps.iter().enumerate().filter(|(_, it)| !it.inner.is_empty()) {
            let before = std::mem::replace(&mut lists[index], step.inner.clone());
            for &root in step.inner.iter().filter(|&&it| self.steps[it].dependencies.is_empty()) {
                lists[root].clone_from(&before);
            }
        }
        let kinds: Vec<_> = self.steps.iter().map(|step| step.task.kind()).collect();
        Schedule::new(&kinds, &lists)
    }

    fn last_of(&self, steps: &[usize]) -> Vec<usize> {
        steps.iter().copied().filter(|&step| self.steps[step].is_last).collect()
    }
}

impl Executable {
    pub(super) fn frees_on_launch(&self) -> bool {
        self.flags & AUTO_FREE != 0
    }

    /// The driver gives back no other flag.
    pub fn flags(&self) -> u64 {
        self.flags & AUTO_FREE
    }

    /// Why a step cannot be given this task, if it cannot.
    fn objection(&self, old: &Task, new: &Task) -> Option<Outcome> {
        let unless = |allowed: bool, outcome| (!allowed).then_some(outcome);
        match (&old.operation, &new.operation) {
            _ if old.kind() != new.kind() => Some(Outcome::NodeType),
            (Operation::Kernel(old), Operation::Kernel(new)) => {
                let keeps = old.hints.is_cooperative() == new.hints.is_cooperative()
                    && (self.flags & NODE_PRIORITY == 0
                        || old.hints.priority() == new.hints.priority());
                unless(old.call.context == new.call.context, Outcome::Function)
                    .or(unless(keeps, Outcome::Attributes))
            }
            (Operation::Copy(old), Operation::Copy(new)) => {
                unless(old.can_become(new), Outcome::Parameters)
            }
            (Operation::Fill(old), Operation::Fill(new)) => {
                unless(old.can_become(new), Outcome::Parameters)
            }
            (Operation::Values(old), Operation::Values(new)) => {
                unless(old.can_become(new), Outcome::Parameters)
            }
            (Operation::Allocate(old), Operation::Allocate(new))
            | (Operation::Free(old), Operation::Free(new)) => {
                unless(Arc::ptr_eq(old, new), Outcome::Failed)
            }
            _ => None,
        }
    }

    /// Pairs one graph's steps with those of `new` as the driver does: from the last nodes back,
    /// by the order of each node's edges.
    fn pair(
        &self,
        own: &[usize],
        new: &Frozen,
        theirs: &[usize],
        pairs: &mut Pairs,
    ) -> std::result::Result<(), Mismatch> {
        let at = |outcome, step: usize| Mismatch {
            node: new.steps[step].node,
            ..Mismatch::from(outcome)
        };
        let (own_last, their_last) = (self.frozen.last_of(own), new.last_of(theirs));
        if own.len() != theirs.len() || own_last.len() > their_last.len() {
            return Err(Outcome::Topology.into());
        }
        if let Some(&surplus) = their_last.iter().rev().nth(own_last.len()) {
            return Err(at(Outcome::Topology, surplus));
        }
        let mut pending: Vec<_> = own_last.into_iter().zip(their_last).collect();
        for &(own, theirs) in &pending {
            pairs.insert(own, theirs);
        }
        while let Some((own, theirs)) = pending.pop() {
            let (old, step) = (&self.frozen.steps[own], &new.steps[theirs]);
            if let Some(outcome) = self.objection(&old.task, &step.task) {
                return Err(at(outcome, theirs));
            }
            if old.dependencies.len() != step.dependencies.len() {
                return Err(at(Outcome::Topology, theirs));
            }
            self.pair(&old.inner, new, &step.inner, pairs)?;
            let known = pending.len();
            for (&(first, data), &(second, other)) in
                old.dependencies.iter().zip(&step.dependencies)
            {
                match pairs.insert(first, second).filter(|_| data == other) {
                    Some(is_new) => pending.extend(is_new.then_some((first, second))),
                    None => {
                        let dependency = new.steps[second].node;
                        return Err(Mismatch { dependency, ..at(Outcome::Topology, theirs) });
                    }
                }
            }
            pending[known..].reverse();
        }
        Ok(())
    }

    /// Gives the steps `own` the tasks of `new`: all of them, or none.
    fn update(&mut self, own: &[usize], new: &Frozen) -> std::result::Result<(), Mismatch> {
        let mut pairs = Pairs::default();
        self.pair(own, new, &new.top, &mut pairs)?;
        for (own, theirs) in pairs.forward {
            self.frozen.steps[own].task = new.steps[theirs].task.clone();
        }
        Ok(())
    }
}

/// Which step of an update stands for which of the executable graph.
#[derive(Default)]
struct Pairs {
    forward: HashMap<usize, usize>,
    backward: HashMap<usize, usize>,
}

impl Pairs {
    /// Whether the pair is new; `None` if either has another partner.
    fn insert(&mut self, own: usize, theirs: usize) -> Option<bool> {
        match (self.forward.insert(own, theirs), self.backward.insert(theirs, own)) {
            (None, None) => Some(true),
            (known, _) => (known == Some(theirs)).then_some(false),
        }
    }
}

impl Driver {
    fn freeze(&self, graph: Handle<Graph>) -> Result<Frozen> {
        let mut frozen = Frozen::default();
        frozen.top = self.freeze_into(&mut frozen, graph)?;
        Ok(frozen)
    }

    fn freeze_into(&self, frozen: &mut Frozen, graph: Handle<Graph>) -> Result<Vec<usize>> {
        let Graph { nodes, references, .. } = self.graphs.get(graph)?;
        frozen.references.extend_from_slice(references);
        let indices = frozen.steps.len()..frozen.steps.len() + nodes.len();
        let index_of: HashMap<_, _> = nodes.iter().copied().zip(indices.clone()).collect();
        for &node in nodes {
            let Node { task, dependencies, dependents, .. } = self.nodes.get(node)?;
            frozen.steps.push(Step {
                node,
                task: task.clone(),
                enabled: true,
                dependencies: dependencies.iter().map(|it| (index_of[&it.node], it.data)).collect(),
                is_last: dependents.is_empty(),
                inner: Vec::new(),
            });
        }
        for index in indices.clone() {
            if let Some(child) = frozen.steps[index].task.child() {
                frozen.steps[index].inner = self.freeze_into(frozen, child)?;
            }
        }
        Ok(indices.collect())
    }

    /// If a cycle is why this fails, `held_up` is set to a node in or after it.
    pub fn instantiate(
        &mut self,
        source: Handle<Graph>,
        flags: u64,
        held_up: &mut Handle<Node>,
    ) -> Result<Handle<Executable>> {
        if self.graphs.get(source)?.parent.is_some() {
            return Err(misuse(NOT_SUPPORTED, "a child node's graph cannot be instantiated alone")
                .help("instantiate the outermost graph"));
        }
        known_flags(flags, AUTO_FREE | DEVICE_LAUNCH | NODE_PRIORITY)?;
        if flags & DEVICE_LAUNCH != 0 {
            require(flags & AUTO_FREE == 0, "a graph that kernels launch cannot free on launch")?;
            return Err(unsupported("graphs that kernels launch"));
        }
        if self.has_memory(source) && self.executables.iter().any(|(_, it)| it.source == source) {
            let message = "a graph that allocates or frees memory has an executable graph already";
            return Err(misuse(NOT_SUPPORTED, message).help("destroy that one first"));
        }
        let frozen = self.freeze(source)?;
        let schedule = frozen.schedule().map_err(|step| {
            *held_up = frozen.steps[step].node;
            misuse(INVALID_VALUE, "the graph's edges form a cycle")
                .help("check which way each edge goes; cuGraphDebugDotPrint draws them")
        })?;
        let positions = frozen.steps.iter().map(|step| step.node).zip(0..).collect();
        let (schedule, finished) = (Arc::new(schedule), self.gpu.create_event()?);
        let number = self.executables.made() + 1;
        let executable =
            Executable { frozen, schedule, number, finished, source, positions, flags };
        Ok(self.executables.insert(executable))
    }

    pub fn destroy_executable(&mut self, executable: Handle<Executable>) -> Result {
        let Executable { finished, frozen, .. } = self.executables.remove(executable)?;
        // The user objects last until the launches that are still queued have run.
        let work = Work::new(move |gpu, _| {
            let _ = (gpu.destroy_event(finished), &frozen.references);
            Ok(())
        });
        self.run(work, vm::Stream::DEFAULT).map(drop)
    }

    /// Programs try this and instantiate afresh if it fails, so a mismatch is no finding.
    pub fn update(
        &mut self,
        handle: Handle<Executable>,
        graph: Handle<Graph>,
        mismatch: &mut Mismatch,
    ) -> Result {
        self.refuse_moved(graph, "update another")?;
        let new = self.freeze(graph)?;
        let executable = self.executables.get_mut(handle)?;
        if let Err(found) = executable.update(&executable.frozen.top.clone(), &new) {
            *mismatch = found;
            return Err(GRAPH_EXEC_UPDATE_FAILURE.into());
        }
        *mismatch = Outcome::Updated.into();
        let old = std::mem::replace(&mut executable.frozen.references, new.references);
        let release = Work::new(move |_, _| {
            let _ = &old;
            Ok(())
        });
        self.run(release, vm::Stream::DEFAULT).map(drop)
    }

    fn step_of(&self, executable: Handle<Executable>, node: Handle<Node>) -> Result<usize> {
        let position = self.executables.get(executable)?.positions.get(&node).copied();
        self.nodes.get(node)?;
        position.ok_or_else(|| {
            misuse(INVALID_VALUE, "the executable graph was not made from this node")
                .help("pass a node that its graph had when it was instantiated")
        })
    }

    pub fn update_node(
        &mut self,
        handle: Handle<Executable>,
        node: Handle<Node>,
        request: Request,
    ) -> Result {
        let index = self.step_of(handle, node)?;
        let Step { task, inner, .. } = &self.executables.get(handle)?.frozen.steps[index];
        let (old, inner) = (task.clone(), inner.clone());
        if let Request::Child { graph, .. } = request {
            old.kind().must_be(Kind::Child)?;
            let new = self.freeze(graph)?;
            let executable = self.executables.get_mut(handle)?;
            executable.update(&inner, &new).map_err(|_| unfit(GRAPH_EXEC_UPDATE_FAILURE))?;
            executable.frozen.references.extend(new.references);
            return Ok(());
        }
        let new = self.revise(&old, request, self.nodes.get(node)?.graph)?;
        let executable = self.executables.get_mut(handle)?;
        if executable.objection(&old, &new).is_some() {
            return Err(unfit(INVALID_VALUE));
        }
        executable.frozen.steps[index].task = new;
        Ok(())
    }

    /// The switch that says whether a node does its work.
    pub fn enabled(&mut self, handle: Handle<Executable>, node: Handle<Node>) -> Result<&mut bool> {
        let index = self.step_of(handle, node)?;
        let step = &mut self.executables.get_mut(handle)?.frozen.steps[index];
        let has_switch = matches!(step.task.kind(), Kind::Kernel | Kind::Copy | Kind::Fill);
        require(has_switch, "only kernel, memcpy and memset nodes can be disabled")?;
        Ok(&mut step.enabled)
    }
}

/// Only a warning, as a program may then instantiate afresh.
fn unfit(code: Code) -> Failure {
    misuse(code, "an executable graph's node cannot change in this way, and is left as it was")
        .help("keep its context, kinds of memory and shape, or instantiate the graph again")
        .warning()
}
