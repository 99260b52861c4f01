//! Two more forms in which programs give a node's parameters.

use crate::api::Function;
use crate::api::launch::Arguments;
use crate::boundary::{Result, known_flags, misuse, require, unsupported};
use crate::code::INVALID_VALUE;
use crate::graph::{KernelFields, Request};
use crate::handle::Handle;
use crate::pointer::{In, Out};

/// `CUDA_KERNEL_NODE_PARAMS_v1`, which the runtime's `cudaKernelNodeParams` is laid out like.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ShortKernelFields {
    pub function: Handle<Function>,
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    arguments: Arguments,
}

impl From<KernelFields> for ShortKernelFields {
    fn from(
        KernelFields { function, grid, block, shared_bytes, arguments, .. }: KernelFields,
    ) -> Self {
        Self { function, grid, block, shared_bytes, arguments }
    }
}

impl ShortKernelFields {
    pub fn request(self) -> Request {
        let Self { function, grid, block, shared_bytes, arguments } = self;
        let (kernel, context) = (Handle::NULL, Handle::NULL);
        Request::Kernel(KernelFields {
            function,
            grid,
            block,
            shared_bytes,
            arguments,
            kernel,
            context,
        })
    }
}

/// `CUgraphNodeParams`. The runtime's differs only for a kernel and a copy.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct AnyFields {
    pub kind: u32,
    reserved: [u32; 3],
    body: [u64; 30],
}

impl AnyFields {
    /// Where the parameters for the node's type are.
    pub fn body<T>(fields: Out<Self>) -> Out<T> {
        fields.cast::<u64>().at(2).cast()
    }

    /// Where a copy's parameters are, after its flags and its context.
    pub fn copy<T>(fields: Out<Self>) -> In<T> {
        Self::body::<u64>(fields).at(2).cast().as_input()
    }

    fn read<T: Copy>(fields: Out<Self>) -> Result<T> {
        Self::body(fields).as_input().get()
    }

    pub fn request(fields: Out<Self>) -> Result<Request> {
        let Self { kind, reserved, body } = fields.as_input().get()?;
        let (request, words) = match kind {
            0 => (Request::Kernel(Self::read(fields)?), 9),
            1 => {
                known_flags(body[0], 0)?;
                (Request::Copy(Self::copy(fields).get()?), 27)
            }
            2 => (Request::Fill(Self::read(fields)?), 6),
            // The last word says whether the driver's thread blocks or spins.
            3 => (Request::Host(Self::read(fields)?), 3),
            4 => {
                require(body[1] as u32 <= 1, "a child graph is either cloned or moved")?;
                (Request::Child { graph: Handle::new(body[0]), moved: body[1] as u32 == 1 }, 2)
            }
            5 => (Request::Empty, 0),
            6 => (Request::Wait(Handle::new(body[0])), 1),
            7 => (Request::Record(Handle::new(body[0])), 1),
            8 | 9 => return Err(unsupported("external semaphores")),
            10 => (Request::Allocate(Self::body(fields)), 15),
            11 => (Request::Free(body[0]), 1),
            12 => (Request::Values(Self::read(fields)?), 4),
            13 => return Err(unsupported("conditional graph nodes")),
            14 | 18 => return Err(unsupported("graph nodes that hold a batch of copies")),
            17 => return Err(unsupported("graph nodes for external engines")),
            _ => return Err(misuse(INVALID_VALUE, format!("there is no node type {kind}"))),
        };
        if reserved != [0; 3] || body[words..].iter().any(|&word| word != 0) {
            return Err(misuse(INVALID_VALUE, "an unused part of the node's parameters is not 0")
                .help("clear the whole struct before filling it in"));
        }
        Ok(request)
    }
}
