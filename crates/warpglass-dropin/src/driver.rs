//! The driver's state, and the lock that a call holds on it.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use warpglass_vm::{Config, Gpu};

use crate::api::managed::Advice;
use crate::api::{Context, Event, Function, Kernel, Library, Module, Pool, Record, Stream};
use crate::backlog::{self, Backlog};
use crate::boundary::{Reporter, Result, misuse};
use crate::caller;
use crate::capture::{Capture, CaptureMode};
use crate::code::{INVALID_DEVICE, INVALID_VALUE, NOT_INITIALIZED, NOT_PERMITTED};
use crate::graph::{Executable, Graph, GraphPool, Node, UserObject};
use crate::handle::{Handle, Table};

/// What `cuInit` makes. It lasts as long as the process.
struct Process {
    gpu: Gpu,
    backlog: Backlog,
    state: Mutex<State>,
}

static PROCESS: OnceLock<Process> = OnceLock::new();
/// Set in a child that was forked after `cuInit`, where the locks may be held for ever.
static FORKED: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
pub struct State {
    pub contexts: Table<Context>,
    pub modules: Table<Module>,
    pub functions: Table<Function>,
    pub libraries: Table<Library>,
    pub kernels: Table<Kernel>,
    pub links: Table<crate::api::link::Link>,
    pub streams: Table<Stream>,
    pub events: Table<Event>,
    pub pools: Table<Pool>,
    pub captures: Table<Capture>,
    pub graphs: Table<Graph>,
    pub nodes: Table<Node>,
    pub executables: Table<Executable>,
    pub user_objects: Table<UserObject>,
    pub graph_pool: GraphPool,
    /// By the number of a managed allocation.
    pub advice: HashMap<u64, Advice>,
    /// By the address of the allocation.
    pub records: BTreeMap<u64, Record>,
    /// How many more times the primary context has been retained than released.
    pub primary_retains: u64,
    /// The pool that `cuDeviceSetMemPool` chose.
    pub chosen_pool: Option<Handle<Pool>>,
    /// Not thread-local storage, which is gone by the time that static destructors run.
    threads: HashMap<u64, Thread>,
}

/// What the driver keeps for each of the program's threads.
#[derive(Default)]
pub struct Thread {
    pub contexts: Vec<Handle<Context>>,
    pub capture_mode: CaptureMode,
}

pub fn thread_id() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    thread_local!(static ID: Cell<u64> = const { Cell::new(0) });
    if ID.get() == 0 {
        ID.set(LAST.fetch_add(1, Ordering::Relaxed) + 1);
    }
    ID.get()
}

/// The state, locked for one call.
pub struct Driver {
    pub gpu: &'static Gpu,
    pub backlog: &'static Backlog,
    mutex: &'static Mutex<State>,
    /// `None` only inside [`Driver::unlocked`].
    state: Option<MutexGuard<'static, State>>,
}

/// The settings, which are read once.
pub fn config() -> std::result::Result<&'static Config, &'static warpglass_vm::Error> {
    static CONFIG: OnceLock<warpglass_vm::Result<Config>> = OnceLock::new();
    CONFIG.get_or_init(Config::from_env).as_ref()
}

pub fn is_forked() -> bool {
    FORKED.load(Ordering::Relaxed)
}

pub fn initialise() -> Result {
    extern "C" fn close() {
        PROCESS.get().filter(|_| !is_forked()).inspect(|process| process.gpu.close());
    }
    extern "C" fn mark_forked() {
        FORKED.store(true, Ordering::Relaxed);
    }
    // Programs call `cuInit` to find out whether they can use the GPU, so this is no error yet.
    refuse_forked_child().map_err(|failure| failure.warning())?;
    let config = config().map_err(|error| misuse(INVALID_VALUE, &error.message))?;
    PROCESS.get_or_init(|| {
        // SAFETY: the fork's handler only stores to an atomic, and this library is never unloaded.
        unsafe {
            libc::pthread_atfork(None, None, Some(mark_forked));
            libc::atexit(close);
        }
        let mut state = State::default();
        state.contexts.insert(Context::default());
        state.pools.insert(Pool::default());
        let gpu = Gpu::new(config.clone(), Reporter);
        gpu.watch_host(caller::at_instruction);
        Process { gpu, backlog: Backlog::default(), state: Mutex::new(state) }
    });
    Ok(())
}

fn refuse_forked_child() -> Result {
    if is_forked() {
        return Err(misuse(NOT_INITIALIZED, "a child forked after cuInit cannot use the GPU").help(
            "start the child afresh (in Python, with the `spawn` method), or fork before cuInit",
        ));
    }
    Ok(())
}

impl Driver {
    pub fn lock() -> Result<Self> {
        refuse_forked_child()?;
        let Some(Process { gpu, backlog, state: mutex }) = PROCESS.get() else {
            return Err(misuse(NOT_INITIALIZED, "the driver has not been initialised")
                .help("call cuInit(0) first"));
        };
        if backlog::in_host_function() {
            return Err(misuse(NOT_PERMITTED, "a stream's host function may not call the driver")
                .help("have it signal another thread, and make the call there"));
        }
        let state = Some(mutex.lock().unwrap_or_else(PoisonError::into_inner));
        Ok(Self { gpu, backlog, mutex, state })
    }

    /// For a call that programs also use to ask whether the driver has been initialised.
    pub fn probe() -> Result<Self> {
        Self::lock().map_err(|failure| failure.quiet())
    }

    /// For a call that names a device.
    pub fn for_device(device: i32) -> Result<Self> {
        let driver = Self::lock()?;
        check_device(device).map(|()| driver)
    }

    /// For a call that needs a current context.
    pub fn in_context() -> Result<(Self, Handle<Context>)> {
        let mut driver = Self::lock()?;
        driver.current().map(|context| (driver, context))
    }

    /// For a call that needs no current context, but fails after a kernel's fault.
    pub fn working() -> Result<Self> {
        let driver = Self::lock()?;
        driver.gpu.status()?;
        Ok(driver)
    }

    /// Lets other threads in while this one waits, or runs a kernel or the program's own code.
    pub fn unlocked<T>(&mut self, work: impl FnOnce() -> T) -> T {
        self.state = None;
        let result = work();
        self.state = Some(self.mutex.lock().unwrap_or_else(PoisonError::into_inner));
        result
    }

    pub fn thread(&mut self) -> &mut Thread {
        self.threads.entry(thread_id()).or_default()
    }
}

pub fn check_device(device: i32) -> Result {
    match device {
        0 => Ok(()),
        _ => Err(misuse(INVALID_DEVICE, format!("there is no device {device}"))
            .help("the virtual GPU is device 0; ask cuDeviceGetCount how many there are")),
    }
}

impl Deref for Driver {
    type Target = State;

    fn deref(&self) -> &State {
        self.state.as_ref().expect("`unlocked` borrows the driver while it is unlocked")
    }
}

impl DerefMut for Driver {
    fn deref_mut(&mut self) -> &mut State {
        self.state.as_mut().expect("`unlocked` borrows the driver while it is unlocked")
    }
}
