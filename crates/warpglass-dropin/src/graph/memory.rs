//! Memory that graphs allocate.
//!
//! Its address is settled when the node is made, and stays the same. It is an allocation only
//! between the run of that node and its free, so it is checked like any other.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock, Weak};

use warpglass_vm::Gpu;

use super::{Graph, Operation, Task};
use crate::api::Record;
use crate::api::memory::Location;
use crate::api::pool::{Access, CHUNK, Gauge, PINNED, Properties};
use crate::backlog::Work;
use crate::boundary::{Result, misuse, require, unsupported};
use crate::code::{INVALID_VALUE, NOT_SUPPORTED};
use crate::driver::Driver;
use crate::handle::Handle;
use crate::pointer::{In, Out};

/// `CUDA_MEM_ALLOC_NODE_PARAMS`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct AllocationFields {
    properties: Properties,
    reserved: [u64; 7],
    accesses: In<Access>,
    access_count: usize,
    bytes: u64,
    address: u64,
}

pub struct GraphMemory {
    gpu: &'static Gpu,
    address: u64,
    bytes: u64,
    access: Option<Access>,
    owner: Handle<Graph>,
    /// The first graph to get a node that frees it.
    freer: OnceLock<Handle<Graph>>,
}

impl GraphMemory {
    pub fn address(&self) -> u64 {
        self.address
    }

    /// The list of accesses in these lasts as long as the memory's node.
    pub fn fields(&self) -> AllocationFields {
        AllocationFields {
            properties: Properties::of_device(),
            reserved: [0; 7],
            accesses: self.access.as_ref().map_or(In::NOTHING, |access| In::shown(access)),
            access_count: self.access.iter().len(),
            bytes: self.bytes,
            address: self.address,
        }
    }

    fn free(self: Arc<Self>) -> Task {
        let address = self.address;
        Task::new(Operation::Free(self), Work::new(move |gpu, on| Ok(gpu.free_async(address, on)?)))
    }
}

impl Drop for GraphMemory {
    fn drop(&mut self) {
        self.gpu.cancel_plan(self.address);
    }
}

/// All the memory of graphs, by address.
#[derive(Default)]
pub struct GraphPool {
    planned: HashMap<u64, Weak<GraphMemory>>,
    /// What will be allocated once all submitted work is done. It outlives its graph.
    live: HashMap<u64, Arc<GraphMemory>>,
    live_bytes: u64,
    /// The driver counts what it has set aside as used too, and keeps that until it is trimmed.
    pub used: Gauge,
    pub reserved: Gauge,
}

impl GraphPool {
    /// Notes that an allocation, which may be a graph's, is freed.
    pub fn release(&mut self, address: u64) {
        self.live_bytes -= self.live.remove(&address).map_or(0, |memory| memory.bytes);
    }

    /// Sets aside what is live, and keeps up to `spare` bytes of what was set aside before.
    pub fn settle(&mut self, spare: u64) {
        let bytes = self.live_bytes.next_multiple_of(CHUNK).max(spare.min(self.reserved.now));
        self.used.set(bytes);
        self.reserved.set(bytes);
    }

    /// Checks that these tasks can run in turn, and returns the frees that must come first.
    pub(super) fn leftovers<'a>(
        &self,
        tasks: impl Iterator<Item = &'a Task>,
        may_free: bool,
    ) -> Result<Vec<Task>> {
        let (mut frees, mut made) = (Vec::new(), HashSet::new());
        for task in tasks {
            match &task.operation {
                Operation::Allocate(memory) => {
                    made.insert(memory.address);
                    frees.extend(self.live.get(&memory.address).cloned().map(GraphMemory::free));
                }
                Operation::Free(memory) if !made.contains(&memory.address) => require(
                    self.live.contains_key(&memory.address),
                    "this graph frees memory that is not allocated; first launch its maker",
                )?,
                _ => {}
            }
        }
        if !may_free && !frees.is_empty() {
            return Err(misuse(INVALID_VALUE, "memory from this graph's last launch is not freed")
                .help("free it first, or instantiate with the flag AUTO_FREE_ON_LAUNCH"));
        }
        Ok(frees)
    }
}

impl Driver {
    /// The task that allocates this much in `owner`, and the address that it will have.
    pub fn plan_memory(
        &mut self,
        owner: Handle<Graph>,
        bytes: u64,
        access: Option<Access>,
    ) -> Result<(Task, u64)> {
        self.refuse_memory_node(owner)?;
        let (gpu, address, freer) = (self.gpu, self.gpu.plan(bytes)?, OnceLock::new());
        let memory = Arc::new(GraphMemory { gpu, address, bytes, access, owner, freer });
        let planned = &mut self.graph_pool.planned;
        if planned.len() == planned.capacity() {
            planned.retain(|_, memory| memory.strong_count() > 0);
            planned.reserve(planned.len());
        }
        planned.insert(address, Arc::downgrade(&memory));
        let kept = memory.clone();
        let work = Work::new(move |gpu, on| Ok(gpu.allocate_planned(kept.address, on)?));
        Ok((Task::new(Operation::Allocate(memory), work), address))
    }

    fn refuse_memory_node(&self, graph: Handle<Graph>) -> Result {
        match self.graphs.get(graph)?.parent {
            Some(_) => Err(misuse(NOT_SUPPORTED, "a child graph cannot get more memory nodes")
                .help("add them first, and then move the graph into its node")),
            None => Ok(()),
        }
    }

    pub(super) fn allocation_node(
        &mut self,
        graph: Handle<Graph>,
        fields: Out<AllocationFields>,
    ) -> Result<Task> {
        let given = fields.as_input().get()?;
        let Properties { kind, handle_types, location, .. } = given.properties;
        require(given.bytes > 0, "a node cannot allocate 0 bytes")?;
        require(kind == PINNED, "the allocation type must be PINNED")?;
        if !Location::is_this_device(location)? {
            return Err(unsupported("host memory that a graph allocates"));
        }
        if handle_types != 0 {
            return Err(misuse(
                NOT_SUPPORTED,
                "a graph's memory cannot be shared between processes",
            ));
        }
        let mut access = None;
        for index in 0..given.access_count {
            access.insert(given.accesses.nth(index)?).check()?;
        }
        let (task, address) = self.plan_memory(graph, given.bytes, access)?;
        fields.set(AllocationFields { address, ..given }).map(|()| task)
    }

    pub fn free_node(&mut self, graph: Handle<Graph>, address: u64) -> Result<Task> {
        let Some(memory) = self.graph_pool.planned.get(&address).and_then(Weak::upgrade) else {
            return Err(misuse(INVALID_VALUE, "a graph can free only what a graph allocated")
                .help("free this outside the graph, once that has last run"));
        };
        self.refuse_memory_node(graph)?;
        if let Some(&earlier) = memory.freer.get() {
            let frees_it = |task: &Task| match &task.operation {
                Operation::Free(other) => other.address == address,
                _ => false,
            };
            let is_twice =
                [earlier, graph].contains(&memory.owner) || self.tasks(graph)?.any(frees_it);
            require(!is_twice, "there is a node that frees this memory already")?;
        }
        memory.freer.get_or_init(|| graph);
        Ok(memory.free())
    }

    pub(super) fn note_graph_allocation(&mut self, memory: Arc<GraphMemory>) {
        self.records.insert(memory.address, Record::new(Handle::NULL));
        self.graph_pool.live_bytes += memory.bytes;
        self.graph_pool.live.insert(memory.address, memory);
        self.graph_pool.settle(u64::MAX);
    }
}
