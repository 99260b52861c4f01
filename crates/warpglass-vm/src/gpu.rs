//! The host's side of the device: memory and modules here; copies, streams and launches below.

mod copy;
mod launch;
mod stream;

use std::fmt;
use std::ptr::NonNull;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use copy::{Mode, Place, is_mapped};
pub use launch::Launch;
pub use stream::{Event, Stream};

use crate::memory::Heap;
use crate::{
    Allocation, Config, Error, Finding, Kind, MemoryKind, Module, Observer, Result, Status,
};

/// One virtual H100. Calls from several threads take turns.
pub struct Gpu {
    config: Config,
    observer: Box<dyn Observer>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    heap: Heap,
    streams: stream::Streams,
    /// What kernels have printed since the last synchronisation.
    printed: Vec<u8>,
    /// A kernel's fault. Work after it is dropped, as its inputs cannot be trusted.
    fault: Option<Error>,
    /// Whether a synchronisation has returned the fault. From then on every call does.
    surfaced: bool,
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gpu").field("config", &self.config).finish_non_exhaustive()
    }
}

impl Gpu {
    /// Makes a device with nothing allocated.
    pub fn new(config: Config, observer: impl Observer + 'static) -> Self {
        Self { config, observer: Box::new(observer), state: Mutex::default() }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs one call on a device that has not failed, and reports what it finds.
    fn call<T>(&self, work: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        let mut state = self.lock();
        match &state.fault {
            Some(fault) if state.surfaced => Err(fault.clone()),
            _ => work(&mut state).inspect_err(|error| self.report(error)),
        }
    }

    fn report(&self, error: &Error) {
        error.findings.iter().for_each(|finding| self.observer.finding(finding));
    }

    /// The kernel's fault that every call now returns, once a synchronisation has met it.
    pub fn status(&self) -> Result<()> {
        self.call(|_| Ok(()))
    }

    /// Frees everything and forgets any fault.
    pub fn reset(&self) {
        *self.lock() = State::default();
    }

    /// Allocates exactly `bytes` bytes of device memory.
    pub fn allocate(&self, bytes: u64) -> Result<u64> {
        self.allocate_as(MemoryKind::Device, bytes)
    }

    /// Allocates host memory that kernels can reach. The address is also a host pointer.
    pub fn allocate_pinned(&self, bytes: u64) -> Result<u64> {
        self.allocate_as(MemoryKind::Pinned, bytes)
    }

    /// Allocates managed memory. The address is also a host pointer.
    pub fn allocate_managed(&self, bytes: u64) -> Result<u64> {
        self.allocate_as(MemoryKind::Managed, bytes)
    }

    /// Allocates device memory in a stream's order.
    pub fn allocate_async(&self, bytes: u64, stream: Stream) -> Result<u64> {
        self.call(|state| state.streams.check(stream))?;
        self.allocate(bytes)
    }

    fn allocate_as(&self, kind: MemoryKind, bytes: u64) -> Result<u64> {
        self.call(|state| match bytes {
            // No finding: programs pass on empty inputs, ignore the status and use the null.
            0 => Err(Error::new(Status::InvalidValue, "cannot allocate 0 bytes")),
            _ => state.heap.allocate(kind, bytes, None),
        })
    }

    /// Frees device or managed memory.
    pub fn free(&self, address: u64) -> Result<()> {
        self.call(|state| state.free(address, &[MemoryKind::Device, MemoryKind::Managed]))
    }

    /// Frees device memory in a stream's order.
    pub fn free_async(&self, address: u64, stream: Stream) -> Result<()> {
        self.call(|state| state.streams.check(stream))?;
        self.free(address)
    }

    /// Frees pinned memory.
    pub fn free_pinned(&self, address: u64) -> Result<()> {
        self.call(|state| state.free(address, &[MemoryKind::Pinned]))
    }

    /// Lets kernels reach host memory that the program owns.
    ///
    /// # Safety
    ///
    /// The bytes must stay valid for reads and writes until [`Gpu::unregister`].
    pub unsafe fn register(&self, start: NonNull<u8>, bytes: u64) -> Result<()> {
        // SAFETY: the caller keeps the bytes valid.
        self.call(|state| match unsafe { state.heap.register(start, bytes) } {
            true => Ok(()),
            false => Err(Error::new(
                Status::HostMemoryAlreadyRegistered,
                "part of this memory is registered already",
            )),
        })
    }

    /// Undoes [`Gpu::register`].
    pub fn unregister(&self, address: u64) -> Result<()> {
        self.call(|state| {
            if state.heap.find(address).is_none() {
                let message = "this host memory is not registered; unregister it once only";
                return Err(Error::misuse(Status::HostMemoryNotRegistered, message));
            }
            state.free(address, &[MemoryKind::Registered])
        })
    }

    /// The live allocation or variable that holds the byte at `address`.
    pub fn allocation(&self, address: u64) -> Option<Allocation> {
        self.lock().heap.find(address).map(|(allocation, _)| allocation.clone())
    }

    /// Every live allocation and variable.
    pub fn allocations(&self) -> Vec<Allocation> {
        self.lock().heap.live().cloned().collect()
    }

    /// Bytes of device memory that can still be allocated.
    pub fn available_memory(&self) -> u64 {
        self.lock().heap.available()
    }

    /// Parses and validates PTX, and allocates its variables.
    pub fn load_module(&self, ptx: &str) -> Result<Module> {
        self.call(|state| Module::load(ptx, &mut state.heap, self.config.simd))
    }

    /// Frees a module's variables. Its kernels can no longer be launched.
    pub fn unload_module(&self, module: &Module) {
        module.unload(&mut self.lock().heap);
    }
}

impl State {
    fn free(&mut self, address: u64, kinds: &[MemoryKind]) -> Result<()> {
        let finding = match self.heap.find(address) {
            Some((live, _)) if live.address != address => {
                let message = format!(
                    "free of an address {} bytes into {}",
                    address - live.address,
                    live.object().name
                );
                Finding::new(Kind::ApiMisuse, message)
                    .with_help("pass the address that the allocation returned")
            }
            Some((live, _)) if live.name.is_some() || !kinds.contains(&live.kind) => Finding::new(
                Kind::ApiMisuse,
                format!("this call cannot free {}", live.object().name),
            )
            .with_help("use the call that matches the one that allocated it"),
            Some(_) => {
                self.heap.free(address);
                return Ok(());
            }
            None => match self.heap.find_freed(address) {
                Some(freed) => Finding::new(
                    Kind::ApiMisuse,
                    format!("{} of {} bytes is freed twice", freed.object().name, freed.bytes),
                )
                .with_help("free it once, or clear the pointer after the first time"),
                None => Finding::new(
                    Kind::ApiMisuse,
                    format!("free of {address:#x}, which was never allocated"),
                )
                .with_help("pass the address that the allocation returned"),
            },
        };
        Err(Error::found(Status::InvalidValue, finding))
    }
}
