//! Contexts, each thread's stack of them, and their settings.
//!
//! All contexts share one virtual GPU. As on an H100, a kernel's fault ends every one of them, and
//! no new one can be made afterwards.

use std::collections::HashMap;

use warpglass_vm::profile;

use super::Stream;
use super::stream::PRIORITIES;
use crate::boundary::{Result, entry_points, known_flags, misuse, require, unsupported};
use crate::code::{self, CONTEXT_IS_DESTROYED, Code, INVALID_CONTEXT, INVALID_VALUE};
use crate::driver::{Driver, check_device};
use crate::handle::{Handle, Object, Table};
use crate::pointer::{In, Out};

pub const PRIMARY: Handle<Context> = Table::FIRST;
pub const MAP_HOST: u32 = 8;

pub struct Context {
    /// False only for the primary context, whose handle outlives it.
    active: bool,
    flags: u32,
    /// How many more times `cuCtxAttach` has been called than `cuCtxDetach`.
    attachments: u64,
    cache_config: u32,
    /// By `CUlimit`; `None` for those that an H100 does not have.
    limits: [Option<u64>; 10],
    /// Made on first use: the legacy stream under 0, and each thread's own under its id.
    pub default_streams: HashMap<u64, Handle<Stream>>,
}

impl Default for Context {
    fn default() -> Self {
        let shared = profile::SHARED_PER_BLOCK_OPT_IN.into();
        let values = [1024, 8_650_752, profile::MALLOC_HEAP, 0, 2048, 64, 9_830_400, shared, 0, 0];
        let limits =
            std::array::from_fn(|limit| (limit != 3 && limit != 9).then_some(values[limit]));
        Self {
            active: false,
            flags: 0,
            attachments: 0,
            cache_config: 0,
            limits,
            default_streams: HashMap::new(),
        }
    }
}

impl Object for Context {
    const TAG: u64 = 1;
    const NOUN: &str = "context";
    const IF_NULL: Code = INVALID_VALUE;
    const IF_STALE: Code = CONTEXT_IS_DESTROYED;
}

impl Context {
    fn limit(&mut self, limit: u32) -> Result<&mut u64> {
        // No findings: programs ask which limits a device has.
        let known = self.limits.get_mut(limit as usize).ok_or(INVALID_VALUE)?;
        Ok(known.as_mut().ok_or(code::UNSUPPORTED_LIMIT)?)
    }
}

impl Driver {
    /// The top of this thread's stack, whatever has become of it.
    pub fn top(&mut self) -> Option<Handle<Context>> {
        self.thread().contexts.last().copied()
    }

    pub fn is_primary_active(&self) -> bool {
        self.contexts.get(PRIMARY).is_ok_and(|primary| primary.active)
    }

    /// The current context, which is live and has seen no fault.
    pub fn current(&mut self) -> Result<Handle<Context>> {
        self.usable(Handle::NULL)
    }

    fn named_or_top(&mut self, context: Handle<Context>) -> Result<Handle<Context>> {
        let chosen = if context.is_null() { self.top() } else { Some(context) };
        chosen.ok_or_else(|| {
            misuse(INVALID_CONTEXT, "this thread has no current context")
                .help("call cuCtxSetCurrent on each thread that uses the GPU")
        })
    }

    /// Checks a context, or the current one if it is null.
    pub fn usable(&mut self, context: Handle<Context>) -> Result<Handle<Context>> {
        let context = self.named_or_top(context)?;
        if !self.contexts.get(context)?.active {
            let message = "the primary context has been released or reset";
            return Err(misuse(CONTEXT_IS_DESTROYED, message)
                .help("release it after its last use, or retain it again"));
        }
        self.gpu.status()?;
        Ok(context)
    }

    fn settings(&mut self) -> Result<&mut Context> {
        let context = self.current()?;
        self.contexts.get_mut(context)
    }

    /// Checks a context, or the current one if it is null, for a call on all of its streams.
    pub fn refuse_capture_in(&mut self, context: Handle<Context>) -> Result<Handle<Context>> {
        let context = self.usable(context)?;
        let captures = self.captures_with(|stream| stream.context == context);
        let message = "this call involves every stream of the context, and one is being captured";
        self.spoil(captures, code::STREAM_CAPTURE_UNSUPPORTED, message).map(|()| context)
    }

    /// Releases all that a context owns. A fault is not returned: the context goes all the same.
    fn dismantle(&mut self, context: Handle<Context>) {
        let _ = self.synchronize();
        for capture in self.captures_with(|stream| stream.context == context) {
            let _ = self.captures.remove(capture).map(|capture| self.discard_capture(capture));
        }
        for stream in self.streams.remove_all(|stream| stream.context == context) {
            let _ = self.gpu.destroy_stream(stream.inner);
        }
        for event in self.events.remove_all(|event| event.context == context) {
            let _ = self.gpu.destroy_event(event.inner);
        }
        for module in self.modules.remove_all(|module| module.context == context) {
            self.discard_module(&module);
        }
        self.free_memory_of(context);
    }

    fn reset_primary(&mut self) -> Result {
        self.dismantle(PRIMARY);
        *self.contexts.get_mut(PRIMARY)? = Context::default();
        self.gpu.set_malloc_limit(profile::MALLOC_HEAP);
        Ok(())
    }
}

fn check_flags(flags: u32) -> Result {
    known_flags(flags, 0xff)?;
    require((flags & 7).count_ones() <= 1, "choose one scheduling flag at most")
}

fn create(out: Out<Handle<Context>>, flags: u32, device: i32) -> Result {
    let mut driver = Driver::for_device(device)?;
    out.required().and(check_flags(flags))?;
    driver.gpu.status()?;
    let context = driver.contexts.insert(Context { active: true, flags, ..Context::default() });
    driver.thread().contexts.push(context);
    out.set(context)
}

/// `CUctxCreateParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CreateParameters {
    affinities: usize,
    affinity_count: i32,
    graphics: usize,
}

/// `CU_LIMIT_MALLOC_HEAP_SIZE`.
const MALLOC_HEAP_SIZE: u32 = 2;

/// The value that the driver keeps when a limit is set.
fn settle_limit(limit: u32, value: u64) -> Result<u64> {
    let at_most = |most: u64| match value <= most {
        true => Ok(value),
        false => Err(misuse(INVALID_VALUE, format!("limit {limit} can be {most} at most"))),
    };
    match limit {
        0 => Ok(at_most(profile::LOCAL_PER_THREAD.into())?.next_multiple_of(16)),
        1 => Ok(value.max(512 << 10)),
        MALLOC_HEAP_SIZE => Ok(value.max(4 << 20)),
        5 => at_most(128),
        7 | 8 => Err(misuse(code::NOT_PERMITTED, format!("limit {limit} can only be read"))),
        _ => Ok(value),
    }
}

pub fn check_cache_config(config: u32) -> Result {
    require(config <= 3, "the cache configuration must be from 0 to 3")
}

pub fn check_bank_config(config: u32) -> Result {
    require(config <= 2, "the shared memory configuration must be from 0 to 2")
}

entry_points!(
    fn cuDevicePrimaryCtxRetain(out: Out<Handle<Context>>, device: i32) {
        let mut driver = Driver::for_device(device)?;
        out.required()?;
        if !driver.contexts.get(PRIMARY)?.active {
            driver.gpu.status()?;
        }
        driver.contexts.get_mut(PRIMARY)?.active = true;
        driver.primary_retains += 1;
        out.set(PRIMARY)
    }

    #[also(cuDevicePrimaryCtxRelease)]
    fn cuDevicePrimaryCtxRelease_v2(device: i32) {
        let mut driver = Driver::for_device(device)?;
        driver.primary_retains = driver.primary_retains.checked_sub(1).ok_or_else(|| {
            misuse(INVALID_CONTEXT, "the primary context is released more often than retained")
        })?;
        if driver.primary_retains == 0 { driver.reset_primary() } else { Ok(()) }
    }

    #[also(cuDevicePrimaryCtxReset)]
    fn cuDevicePrimaryCtxReset_v2(device: i32) {
        Driver::for_device(device)?.reset_primary()
    }

    fn cuDevicePrimaryCtxSetFlags_v2(device: i32, flags: u32) {
        let mut driver = Driver::for_device(device)?;
        check_flags(flags)?;
        driver.contexts.get_mut(PRIMARY).map(|primary| primary.flags = flags)
    }

    fn cuDevicePrimaryCtxSetFlags(device: i32, flags: u32) {
        if Driver::for_device(device)?.contexts.get(PRIMARY)?.active {
            return Err(code::PRIMARY_CONTEXT_ACTIVE.into());
        }
        cuDevicePrimaryCtxSetFlags_v2(device, flags)
    }

    fn cuDevicePrimaryCtxGetState(device: i32, flags: Out<u32>, active: Out<i32>) {
        let driver = Driver::probe()?;
        check_device(device)?;
        let primary = driver.contexts.get(PRIMARY)?;
        flags.set(primary.flags).and(active.set(primary.active.into()))
    }

    fn cuCtxCreate_v2(out: Out<Handle<Context>>, flags: u32, device: i32) {
        create(out, flags, device)
    }

    fn cuCtxCreate_v3(
        out: Out<Handle<Context>>,
        affinities: usize,
        count: i32,
        flags: u32,
        device: i32,
    ) {
        match affinities != 0 && count > 0 {
            true => Err(code::UNSUPPORTED_EXEC_AFFINITY.into()),
            false => create(out, flags, device),
        }
    }

    fn cuCtxCreate_v4(
        out: Out<Handle<Context>>,
        given: In<CreateParameters>,
        flags: u32,
        device: i32,
    ) {
        if given.is_null() {
            return create(out, flags, device);
        }
        let CreateParameters { affinities, affinity_count, graphics } = given.get()?;
        if graphics != 0 {
            return Err(unsupported("contexts that are shared with a graphics API"));
        }
        cuCtxCreate_v3(out, affinities, affinity_count, flags, device)
    }

    #[also(cuCtxDestroy)]
    fn cuCtxDestroy_v2(context: Handle<Context>) {
        let mut driver = Driver::lock()?;
        if context == PRIMARY {
            return Err(misuse(INVALID_CONTEXT, "the primary context cannot be destroyed")
                .help("give it up with cuDevicePrimaryCtxRelease"));
        }
        driver.contexts.remove(context)?;
        driver.dismantle(context);
        driver.thread().contexts.pop_if(|top| *top == context);
        Ok(())
    }

    fn cuCtxAttach(out: Out<Handle<Context>>, flags: u32) {
        let (mut driver, context) = Driver::in_context()?;
        known_flags(flags, 0)?;
        out.set(context)?;
        driver.contexts.get_mut(context).map(|context| context.attachments += 1)
    }

    fn cuCtxDetach(context: Handle<Context>) {
        let mut driver = Driver::lock()?;
        if let attachments @ 1.. = &mut driver.contexts.get_mut(context)?.attachments {
            *attachments -= 1;
            return Ok(());
        }
        drop(driver);
        if context == PRIMARY { Ok(()) } else { cuCtxDestroy_v2(context) }
    }

    #[also(cuCtxPushCurrent)]
    fn cuCtxPushCurrent_v2(context: Handle<Context>) {
        let mut driver = Driver::lock()?;
        driver.contexts.get(context)?;
        driver.thread().contexts.push(context);
        Ok(())
    }

    #[also(cuCtxPopCurrent)]
    fn cuCtxPopCurrent_v2(out: Out<Handle<Context>>) {
        // No finding: programs empty the stack by popping until this fails.
        let popped = Driver::lock()?.thread().contexts.pop();
        out.offer(popped.unwrap_or(Handle::NULL));
        popped.map(drop).ok_or(INVALID_CONTEXT.into())
    }

    fn cuCtxSetCurrent(context: Handle<Context>) {
        let mut driver = Driver::lock()?;
        let replacement = Some(context).filter(|context| !context.is_null());
        replacement.map(|context| driver.contexts.get(context)).transpose()?;
        let stack = &mut driver.thread().contexts;
        stack.pop();
        stack.extend(replacement);
        Ok(())
    }

    fn cuCtxGetCurrent(out: Out<Handle<Context>>) {
        out.set(Driver::probe()?.top().unwrap_or(Handle::NULL))
    }

    fn cuCtxGetDevice(device: Out<i32>) {
        cuCtxGetDevice_v2(device, Handle::NULL)
    }

    fn cuCtxGetDevice_v2(device: Out<i32>, context: Handle<Context>) {
        let mut driver = Driver::probe()?;
        let known = driver.named_or_top(context).and_then(|it| driver.contexts.get(it).map(drop));
        known.map_err(|failure| failure.quiet())?;
        device.set(0)
    }

    fn cuCtxGetApiVersion(context: Handle<Context>, version: Out<u32>) {
        // Programs use this to ask whether a context is alive.
        Driver::probe()?.usable(context).map_err(|failure| failure.quiet())?;
        version.set(3020)
    }

    fn cuCtxGetId(context: Handle<Context>, id: Out<u64>) {
        id.set(Driver::lock()?.usable(context)?.0)
    }

    fn cuCtxGetFlags(flags: Out<u32>) {
        let mut driver = Driver::probe()?;
        let handle = driver.top().ok_or(INVALID_CONTEXT)?;
        let context = driver.contexts.get(handle)?;
        flags.set(context.flags | if handle == PRIMARY && context.active { MAP_HOST } else { 0 })
    }

    fn cuCtxSetFlags(flags: u32) {
        let mut driver = Driver::lock()?;
        let context = driver.settings()?;
        check_flags(flags).map(|()| context.flags = flags)
    }

    fn cuCtxSynchronize() {
        cuCtxSynchronize_v2(Handle::NULL)
    }

    fn cuCtxSynchronize_v2(context: Handle<Context>) {
        let mut driver = Driver::lock()?;
        driver.refuse_capture_in(context)?;
        driver.synchronize()
    }

    fn cuCtxGetLimit(value: Out<u64>, limit: u32) {
        value.set(*Driver::lock()?.settings()?.limit(limit)?)
    }

    fn cuCtxSetLimit(limit: u32, value: u64) {
        let mut driver = Driver::lock()?;
        let kept = driver.settings()?.limit(limit)?;
        let settled = settle_limit(limit, value)?;
        if std::mem::replace(kept, settled) != settled && limit == MALLOC_HEAP_SIZE {
            driver.gpu.set_malloc_limit(settled);
        }
        Ok(())
    }

    fn cuCtxGetCacheConfig(config: Out<u32>) {
        config.set(Driver::lock()?.settings()?.cache_config)
    }

    fn cuCtxSetCacheConfig(config: u32) {
        let mut driver = Driver::lock()?;
        let context = driver.settings()?;
        check_cache_config(config).map(|()| context.cache_config = config)
    }

    fn cuCtxGetSharedMemConfig(config: Out<u32>) {
        const FOUR_BYTE_BANKS: u32 = 1;
        Driver::in_context()?;
        config.set(FOUR_BYTE_BANKS)
    }

    fn cuCtxSetSharedMemConfig(config: u32) {
        Driver::in_context().and(check_bank_config(config))
    }

    fn cuCtxGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>) {
        Driver::in_context()?;
        least.offer(*PRIORITIES.end());
        greatest.offer(*PRIORITIES.start());
        Ok(())
    }

    fn cuCtxEnablePeerAccess(peer: Handle<Context>, _flags: u32) {
        Driver::in_context()?.0.contexts.get(peer)?;
        Err(code::PEER_ACCESS_UNSUPPORTED.into())
    }

    fn cuCtxDisablePeerAccess(peer: Handle<Context>) {
        Driver::in_context()?.0.contexts.get(peer)?;
        Err(code::PEER_ACCESS_NOT_ENABLED.into())
    }

    // There is no cache to reset. With no profiler attached, the real driver does nothing either.
    #[also(cuProfilerStart, cuProfilerStop)]
    fn cuCtxResetPersistingL2Cache() {
        Driver::in_context().map(drop)
    }
);
