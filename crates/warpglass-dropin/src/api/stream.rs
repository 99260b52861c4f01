//! Streams: submitting work to them, and waiting for it.

use std::ops::RangeInclusive;

use warpglass_vm::{self as vm, StreamKind};

use super::Context;
use super::stream_hints::Hints;
use crate::backlog::{Ticket, Work};
use crate::boundary::{Result, entry_points, has_per_thread_default, known_flags, misuse, require};
use crate::capture::Capture;
use crate::code::{self, Code, INVALID_HANDLE, NOT_READY, STREAM_CAPTURE_UNSUPPORTED};
use crate::driver::{Driver, thread_id};
use crate::graph::{HostFields, Task};
use crate::handle::{Handle, Object};
use crate::pointer::Out;

/// From the greatest to the least.
pub const PRIORITIES: RangeInclusive<i32> = -5..=0;

pub fn nearest_priority(priority: i32) -> i32 {
    priority.clamp(*PRIORITIES.start(), *PRIORITIES.end())
}

const NON_BLOCKING: u32 = 1;
const LEGACY: u64 = 1;
const PER_THREAD: u64 = 2;

pub struct Stream {
    pub context: Handle<Context>,
    pub inner: vm::Stream,
    flags: u32,
    pub priority: i32,
    pub hints: Hints,
    /// That of the last work submitted.
    ticket: Ticket,
}

impl Object for Stream {
    const TAG: u64 = 2;
    const NOUN: &str = "stream";
}

impl Stream {
    fn new(context: Handle<Context>, inner: vm::Stream, flags: u32, priority: i32) -> Self {
        Self { context, inner, flags, priority, hints: Hints::default(), ticket: Ticket::default() }
    }

    pub fn is_legacy(&self) -> bool {
        self.inner == vm::Stream::DEFAULT
    }
}

impl Driver {
    /// Locks the driver and checks a stream, putting a default stream's own handle for its alias.
    pub fn on(stream: Handle<Stream>) -> Result<(Self, Handle<Stream>)> {
        let mut driver = Self::lock()?;
        let owner = match stream.0 {
            0 if has_per_thread_default() => thread_id(),
            0 | LEGACY => 0,
            PER_THREAD => thread_id(),
            _ => {
                driver.gpu.status()?;
                driver.streams.get(stream)?;
                return Ok((driver, stream));
            }
        };
        let context = driver.current()?;
        if let Some(&stream) = driver.contexts.get(context)?.default_streams.get(&owner) {
            return Ok((driver, stream));
        }
        let inner = match owner {
            0 => vm::Stream::DEFAULT,
            _ => driver.gpu.create_stream(StreamKind::PerThread)?,
        };
        let stream = driver.streams.insert(Stream::new(context, inner, 0, 0));
        driver.contexts.get_mut(context)?.default_streams.insert(owner, stream);
        Ok((driver, stream))
    }

    /// The captures that using this stream would make it wait for.
    pub fn implicit_captures(&self, stream: Handle<Stream>) -> Result<Vec<Handle<Capture>>> {
        let used = self.streams.get(stream)?;
        let blocks = |other: &Stream| other.context == used.context && other.flags != NON_BLOCKING;
        Ok(if used.is_legacy() { self.captures_with(blocks) } else { Vec::new() })
    }

    pub fn refuse_implicit_capture(&mut self, stream: Handle<Stream>) -> Result {
        let message = "the default stream cannot be used while a blocking stream is being captured";
        self.spoil(self.implicit_captures(stream)?, code::STREAM_CAPTURE_IMPLICIT, message)
    }

    /// Refuses a call that has no meaning in a graph.
    pub fn refuse_capture(&mut self, stream: Handle<Stream>, message: &str) -> Result {
        self.spoil(
            self.capture_of(stream).into_iter().collect(),
            STREAM_CAPTURE_UNSUPPORTED,
            message,
        )
    }

    /// Runs, queues or captures one operation.
    pub fn submit_task(&mut self, stream: Handle<Stream>, task: Task) -> Result<Ticket> {
        match (self.capture_of(stream), task.work.clone()) {
            (Some(capture), _) => self.capture(capture, stream, task).map(|()| Ticket::default()),
            (None, Some(work)) => self.submit(stream, work),
            (None, None) => Ok(Ticket::default()),
        }
    }

    /// Runs or queues work that no node of a graph stands for.
    pub fn submit(&mut self, stream: Handle<Stream>, work: Work) -> Result<Ticket> {
        self.refuse_capture(stream, "this call cannot be captured")?;
        self.refuse_implicit_capture(stream)?;
        let ticket = self.run(work, self.streams.get(stream)?.inner)?;
        // Another thread may have destroyed it meanwhile.
        if let Ok(stream) = self.streams.get_mut(stream) {
            stream.ticket = stream.ticket.max(ticket);
        }
        Ok(ticket)
    }

    /// Runs work after all that has been submitted so far.
    pub fn run(&mut self, work: Work, stream: vm::Stream) -> Result<Ticket> {
        let (gpu, backlog) = (self.gpu, self.backlog);
        self.unlocked(|| backlog.submit(gpu, work, stream))
    }

    pub fn wait(&mut self, ticket: Ticket) -> Result {
        let backlog = self.backlog;
        self.unlocked(|| backlog.wait(ticket))
    }

    /// Waits for the work of every stream.
    pub fn synchronize(&mut self) -> Result {
        self.wait(self.backlog.everything())?;
        Ok(self.gpu.synchronize()?)
    }

    pub fn synchronize_stream(&mut self, stream: Handle<Stream>) -> Result {
        let (ticket, inner) = (self.last_ticket(stream)?, self.streams.get(stream)?.inner);
        self.wait(ticket)?;
        Ok(self.gpu.synchronize_stream(inner)?)
    }

    fn last_ticket(&self, stream: Handle<Stream>) -> Result<Ticket> {
        let stream = self.streams.get(stream)?;
        Ok(if stream.is_legacy() { self.backlog.everything() } else { stream.ticket })
    }

    /// Checks that the host may ask after this stream's work.
    fn watching(stream: Handle<Stream>) -> Result<(Self, Handle<Stream>)> {
        let (mut driver, stream) = Self::on(stream)?;
        driver.refuse_capture(stream, "a stream that is being captured has no work to wait for")?;
        driver.refuse_implicit_capture(stream)?;
        driver.forbid_during_capture()?;
        Ok((driver, stream))
    }
}

fn describe<T>(stream: Handle<Stream>, out: Out<T>, property: impl Fn(&Stream) -> T) -> Result {
    let (driver, stream) = Driver::on(stream)?;
    out.set(property(driver.streams.get(stream)?))
}

pub type HostFunction = unsafe extern "C" fn(data: usize);
pub type Callback = unsafe extern "C" fn(Handle<Stream>, Code, data: usize);

entry_points!(
    fn cuStreamCreate(out: Out<Handle<Stream>>, flags: u32) {
        cuStreamCreateWithPriority(out, flags, 0)
    }

    fn cuStreamCreateWithPriority(out: Out<Handle<Stream>>, flags: u32, priority: i32) {
        let (mut driver, context) = Driver::in_context()?;
        out.required().and(known_flags(flags, NON_BLOCKING.into()))?;
        let kind = if flags == 0 { StreamKind::Blocking } else { StreamKind::NonBlocking };
        let stream = Stream::new(
            context,
            driver.gpu.create_stream(kind)?,
            flags,
            nearest_priority(priority),
        );
        out.set(driver.streams.insert(stream))
    }

    #[also(cuStreamDestroy)]
    fn cuStreamDestroy_v2(stream: Handle<Stream>) {
        let mut driver = Driver::working()?;
        if stream.0 <= PER_THREAD {
            return Err(misuse(INVALID_HANDLE, "a default stream cannot be destroyed"));
        }
        driver.abandon_capture(stream);
        let inner = driver.streams.remove(stream)?.inner;
        driver.run(Work::new(|gpu, stream| Ok(gpu.destroy_stream(stream)?)), inner).map(drop)
    }

    #[also(cuStreamGetFlags_ptsz)]
    fn cuStreamGetFlags(stream: Handle<Stream>, flags: Out<u32>) {
        describe(stream, flags, |stream| stream.flags)
    }

    #[also(cuStreamGetPriority_ptsz)]
    fn cuStreamGetPriority(stream: Handle<Stream>, priority: Out<i32>) {
        describe(stream, priority, |stream| stream.priority)
    }

    #[also(cuStreamGetDevice_ptsz)]
    fn cuStreamGetDevice(stream: Handle<Stream>, device: Out<i32>) {
        describe(stream, device, |_| 0)
    }

    #[also(cuStreamGetCtx_ptsz)]
    fn cuStreamGetCtx(stream: Handle<Stream>, context: Out<Handle<Context>>) {
        describe(stream, context, |stream| stream.context)
    }

    #[also(cuStreamGetCtx_v2_ptsz)]
    fn cuStreamGetCtx_v2(stream: Handle<Stream>, context: Out<Handle<Context>>, green: Out<usize>) {
        let (driver, stream) = Driver::on(stream)?;
        context.offer(driver.streams.get(stream)?.context);
        green.offer(0);
        Ok(())
    }

    #[also(cuStreamGetId_ptsz)]
    fn cuStreamGetId(stream: Handle<Stream>, id: Out<u64>) {
        id.set(Driver::on(stream)?.1.0)
    }

    #[also(cuStreamSynchronize_ptsz)]
    fn cuStreamSynchronize(stream: Handle<Stream>) {
        let (mut driver, stream) = Driver::watching(stream)?;
        driver.synchronize_stream(stream)
    }

    #[also(cuStreamQuery_ptsz)]
    fn cuStreamQuery(stream: Handle<Stream>) {
        let (mut driver, stream) = Driver::watching(stream)?;
        match driver.backlog.is_done(driver.last_ticket(stream)?) {
            true => driver.synchronize_stream(stream),
            false => Err(NOT_READY.into()),
        }
    }

    #[also(cuLaunchHostFunc_ptsz)]
    fn cuLaunchHostFunc(stream: Handle<Stream>, function: Option<HostFunction>, data: usize) {
        let (mut driver, stream) = Driver::on(stream)?;
        driver.submit_task(stream, HostFields { function, data }.task()?).map(drop)
    }

    #[also(cuLaunchHostFunc_v2_ptsz)]
    fn cuLaunchHostFunc_v2(
        stream: Handle<Stream>,
        function: Option<HostFunction>,
        data: usize,
        sync_mode: u32,
    ) {
        require(sync_mode <= 1, "the driver's thread either blocks or spins")?;
        cuLaunchHostFunc(stream, function, data)
    }

    #[also(cuStreamAddCallback_ptsz)]
    fn cuStreamAddCallback(
        given: Handle<Stream>,
        callback: Option<Callback>,
        data: usize,
        flags: u32,
    ) {
        let (mut driver, stream) = Driver::on(given)?;
        let Some(callback) = callback else { return require(false, "the callback is null") };
        known_flags(flags, 0)?;
        driver.refuse_capture(stream, "a callback cannot be captured; cuLaunchHostFunc can")?;
        // SAFETY: the program gave this function to be called with these values.
        let call = move |status| unsafe { callback(given, status, data) };
        driver.submit(stream, Work::host(call)).map(drop)
    }
);
