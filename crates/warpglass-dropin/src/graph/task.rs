//! What a node does: from the parameters that a program gives, to work that has been checked.

use std::sync::Arc;

use warpglass_vm::{Launch, Mode};

use super::memory::GraphMemory;
use super::{AllocationFields, Graph, Hints, Node};
use crate::api::launch::{Arguments, Call};
use crate::api::stream::HostFunction;
use crate::api::values::{ValueBatch, ValuesFields};
use crate::api::{Context, Event, Function, Kernel};
use crate::backlog::Work;
use crate::boundary::{Result, misuse, require};
use crate::code::{INVALID_VALUE, NOT_SUPPORTED};
use crate::driver::Driver;
use crate::handle::Handle;
use crate::pointer::{In, Out};
use crate::transfer::{CopyFields, Fill};

/// `CUgraphNodeType`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Kind {
    Kernel,
    Copy,
    Fill,
    Host,
    Child,
    Empty,
    Wait,
    Record,
    Allocate = 10,
    Free,
    Values,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Kernel => "kernel",
            Self::Copy => "memcpy",
            Self::Fill => "memset",
            Self::Host => "host",
            Self::Child => "child graph",
            Self::Empty => "empty",
            Self::Wait => "event wait",
            Self::Record => "event record",
            Self::Allocate => "allocation",
            Self::Free => "free",
            Self::Values => "memory operation",
        }
    }

    /// Refuses a node of this kind, in a call that is for another.
    pub fn must_be(self, wanted: Self) -> Result {
        if self == wanted { Ok(()) } else { self.refuse_as(wanted) }
    }

    pub fn refuse_as<T>(self, wanted: Self) -> Result<T> {
        let (own, wanted) = (self.name(), wanted.name());
        let message = format!("this node's type is `{own}`, and the call needs `{wanted}`");
        Err(misuse(INVALID_VALUE, message).help("cuGraphNodeGetType says what a node is"))
    }
}

/// `CUDA_KERNEL_NODE_PARAMS_v2`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct KernelFields {
    pub function: Handle<Function>,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub arguments: Arguments,
    /// These two count only if `function` is null.
    pub kernel: Handle<Kernel>,
    pub context: Handle<Context>,
}

/// `CUDA_HOST_NODE_PARAMS`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct HostFields {
    pub function: Option<HostFunction>,
    pub data: usize,
}

impl HostFields {
    pub fn task(self) -> Result<Task> {
        let Self { function: Some(function), data } = self else {
            return Err(misuse(INVALID_VALUE, "the host function is null"));
        };
        let work = Work::host(move |status| {
            if status == crate::code::SUCCESS {
                // SAFETY: the program gave this function to be called with this value.
                unsafe { function(data) }
            }
        });
        Ok(Task::new(Operation::Host(self), work))
    }
}

/// A node's parameters, as the program gives them.
#[derive(Clone, Copy)]
pub enum Request {
    Kernel(KernelFields),
    Copy(CopyFields),
    Fill(Fill),
    Host(HostFields),
    Child {
        graph: Handle<Graph>,
        moved: bool,
    },
    Empty,
    Wait(Handle<Event>),
    Record(Handle<Event>),
    /// The address of the allocation is written back.
    Allocate(Out<AllocationFields>),
    Free(u64),
    Values(ValuesFields),
}

impl Request {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Kernel(_) => Kind::Kernel,
            Self::Copy(_) => Kind::Copy,
            Self::Fill(_) => Kind::Fill,
            Self::Host(_) => Kind::Host,
            Self::Child { .. } => Kind::Child,
            Self::Empty => Kind::Empty,
            Self::Wait(_) => Kind::Wait,
            Self::Record(_) => Kind::Record,
            Self::Allocate(_) => Kind::Allocate,
            Self::Free(_) => Kind::Free,
            Self::Values(_) => Kind::Values,
        }
    }
}

#[derive(Clone)]
pub struct KernelNode {
    pub call: Call,
    /// The library's kernel, if that is how the program named the function.
    pub kernel: Handle<Kernel>,
    pub hints: Hints,
}

impl KernelNode {
    pub fn task(mut self) -> Task {
        self.call.shape.cooperative = self.hints.is_cooperative();
        let work = self.call.work();
        Task::new(Operation::Kernel(Box::new(self)), work)
    }
}

/// A node's parameters, as they are kept.
#[derive(Clone)]
pub enum Operation {
    Kernel(Box<KernelNode>),
    Copy(Box<CopyFields>),
    Fill(Fill),
    Host(HostFields),
    Child(Handle<Graph>),
    Empty,
    Wait(Handle<Event>),
    Record(Handle<Event>),
    Allocate(Arc<GraphMemory>),
    Free(Arc<GraphMemory>),
    Values(ValueBatch),
}

#[derive(Clone)]
pub struct Task {
    pub operation: Operation,
    /// Missing if there is nothing to do, or if that is settled at each launch.
    pub work: Option<Work>,
}

impl From<Operation> for Task {
    fn from(operation: Operation) -> Self {
        Self { operation, work: None }
    }
}

impl Task {
    pub fn new(operation: Operation, work: Work) -> Self {
        Self { operation, work: Some(work) }
    }

    pub fn kind(&self) -> Kind {
        match self.operation {
            Operation::Kernel(_) => Kind::Kernel,
            Operation::Copy(_) => Kind::Copy,
            Operation::Fill(_) => Kind::Fill,
            Operation::Host(_) => Kind::Host,
            Operation::Child(_) => Kind::Child,
            Operation::Empty => Kind::Empty,
            Operation::Wait(_) => Kind::Wait,
            Operation::Record(_) => Kind::Record,
            Operation::Allocate(_) => Kind::Allocate,
            Operation::Free(_) => Kind::Free,
            Operation::Values(_) => Kind::Values,
        }
    }

    pub fn child(&self) -> Option<Handle<Graph>> {
        if let Operation::Child(graph) = self.operation { Some(graph) } else { None }
    }

    pub fn kernel(&self) -> Result<&KernelNode> {
        match &self.operation {
            Operation::Kernel(kernel) => Ok(kernel),
            _ => self.kind().refuse_as(Kind::Kernel),
        }
    }
}

impl Node {
    /// Puts in `lent` the arrays that the node's parameters point to, and returns the first.
    ///
    /// Programs keep that pointer while they set the parameters anew, so it stays the same for as
    /// long as the size does.
    pub fn lend<T>(&mut self) -> In<T> {
        let (places, bytes) = match &self.task.operation {
            Operation::Kernel(node) => (node.call.kernel.parameters(), node.call.packed.to_vec()),
            Operation::Values(batch) => (&[][..], batch.bytes()),
            _ => (&[][..], Vec::new()),
        };
        let table = places.len().next_multiple_of(2);
        self.lent.resize(table + bytes.len().div_ceil(8), 0);
        let values = self.lent.as_ptr().wrapping_add(table).expose_provenance();
        for (slot, place) in self.lent.iter_mut().zip(places) {
            *slot = (values + place.start) as u64;
        }
        for (slot, chunk) in self.lent[table..].iter_mut().zip(bytes.chunks(8)) {
            *slot = chunk.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
        }
        In::shown(if self.lent.is_empty() {
            std::ptr::null()
        } else {
            self.lent.as_mut_ptr().cast()
        })
    }
}

impl Driver {
    /// Checks the parameters of a node of `graph`.
    pub(super) fn realize(&mut self, request: Request, graph: Handle<Graph>) -> Result<Task> {
        Ok(match request {
            Request::Kernel(fields) => self.kernel_node(fields, Hints::default())?.task(),
            Request::Copy(fields) => {
                require(!fields.extent.contains(&0), "a node cannot copy nothing")?;
                let transfer = fields.resolve()?;
                transfer.check(self.gpu)?;
                Task::new(Operation::Copy(Box::new(fields)), transfer.work(Mode::Async))
            }
            Request::Fill(fill) => {
                require(fill.count > 0 && fill.rows > 0, "a node cannot fill nothing")?;
                fill.task(self.gpu)?
            }
            Request::Host(fields) => fields.task()?,
            Request::Child { graph: child, moved } => {
                Operation::Child(self.embed(child, graph, moved)?).into()
            }
            Request::Empty => Operation::Empty.into(),
            Request::Wait(event) => Operation::Wait(self.node_event(event)?).into(),
            Request::Record(event) => Operation::Record(self.node_event(event)?).into(),
            Request::Allocate(fields) => self.allocation_node(graph, fields)?,
            Request::Free(address) => self.free_node(graph, address)?,
            Request::Values(fields) => ValueBatch::read(fields)?.task(self.gpu)?,
        })
    }

    /// Checks new parameters for a task. A kernel keeps its attributes.
    pub(super) fn revise(
        &mut self,
        old: &Task,
        request: Request,
        graph: Handle<Graph>,
    ) -> Result<Task> {
        old.kind().must_be(request.kind())?;
        match request {
            Request::Kernel(fields) => Ok(self.kernel_node(fields, old.kernel()?.hints)?.task()),
            Request::Allocate(_) | Request::Free(_) => {
                Err(misuse(NOT_SUPPORTED, "a node that allocates or frees cannot be changed"))
            }
            _ => self.realize(request, graph),
        }
    }

    pub fn set_node(&mut self, handle: Handle<Node>, request: Request) -> Result {
        let Node { task, graph, .. } = self.nodes.get(handle)?;
        let (old, graph) = (task.clone(), *graph);
        if let Some(child) = old.child() {
            self.refuse_with_memory(child, "be replaced")?;
        }
        let task = self.revise(&old, request, graph)?;
        let node = self.nodes.get_mut(handle)?;
        node.task = task;
        if !node.lent.is_empty() {
            node.lend::<u8>();
        }
        self.discard_child(&old)
    }

    fn kernel_node(&mut self, fields: KernelFields, hints: Hints) -> Result<KernelNode> {
        let KernelFields { mut function, mut kernel, context, .. } = fields;
        if function.is_null() && !kernel.is_null() {
            let context = self.usable(context)?;
            function = self.function_in(kernel, context)?;
        } else {
            kernel = Handle::NULL;
        }
        let context = self.modules.get(self.functions.get(function)?.module)?.context;
        let mut shape = Launch::new(fields.grid, fields.block);
        (shape.shared_bytes, shape.cooperative) = (fields.shared_bytes, hints.is_cooperative());
        Ok(KernelNode {
            call: self.prepare(function, shape, context, fields.arguments)?,
            kernel,
            hints,
        })
    }

    fn node_event(&self, event: Handle<Event>) -> Result<Handle<Event>> {
        require(!event.is_null(), "the event is null")?;
        self.events.get(event).map(|_| event)
    }
}
