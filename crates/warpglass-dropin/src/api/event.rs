//! Events.

use warpglass_vm as vm;

use super::{Context, Stream};
use crate::backlog::{Ticket, Work};
use crate::boundary::{Result, entry_points, known_flags, misuse, require};
use crate::capture::Capture;
use crate::code::{self, INVALID_HANDLE, INVALID_VALUE, NOT_READY};
use crate::driver::Driver;
use crate::graph::{Edge, Operation};
use crate::handle::{Handle, Object};
use crate::pointer::Out;

const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;

pub struct Event {
    pub context: Handle<Context>,
    pub inner: vm::Event,
    timed: bool,
    ticket: Ticket,
    /// Set if it was last recorded in a capture, and so stands for a point in a graph.
    captured: Option<(Handle<Capture>, Vec<Edge>)>,
}

impl Object for Event {
    const TAG: u64 = 3;
    const NOUN: &str = "event";
}

impl Event {
    /// Notes the work that records it.
    pub fn recorded(&mut self, ticket: Ticket) {
        (self.ticket, self.captured) = (ticket, None);
    }
}

impl Driver {
    /// Checks that an event can be recorded in a context.
    fn event_of(&self, event: Handle<Event>, context: Handle<Context>) -> Result<vm::Event> {
        let event = self.events.get(event)?;
        if event.context != context {
            return Err(misuse(INVALID_HANDLE, "the event belongs to another context")
                .help("create it in the context of the stream that records it"));
        }
        Ok(event.inner)
    }

    /// The point in a capture that an event stands for, if it does.
    fn captured(&self, event: Handle<Event>) -> Result<Option<(Handle<Capture>, Vec<Edge>)>> {
        match &self.events.get(event)?.captured {
            Some((capture, _)) if self.captures.get(*capture).is_err() => Err(misuse(
                INVALID_VALUE,
                "this event was last recorded in a capture that has ended",
            )
            .help("record it again, outside the capture")),
            captured => Ok(captured.clone()),
        }
    }

    /// Checks that the host may ask after an event.
    fn watch(&mut self, event: Handle<Event>) -> Result<(Ticket, vm::Event)> {
        let capture = self.captured(event)?.map(|(capture, _)| capture);
        let message = "this event was recorded in a capture, so it has not happened";
        self.spoil(capture.into_iter().collect(), code::CAPTURED_EVENT, message)?;
        self.events.get(event).map(|event| (event.ticket, event.inner))
    }

    fn finish(&mut self, event: Handle<Event>, wait: bool) -> Result {
        let (ticket, inner) = self.watch(event)?;
        self.forbid_during_capture()?;
        if !wait && !self.backlog.is_done(ticket) {
            return Err(NOT_READY.into());
        }
        self.wait(ticket)?;
        Ok(self.gpu.synchronize_event(inner)?)
    }

    /// The one flag of recording and waiting asks for a node of its own in a graph.
    fn is_external(&self, stream: Handle<Stream>, flags: u32) -> Result<bool> {
        known_flags(flags, 1)?;
        match (flags, self.capture_of(stream)) {
            (0, _) => Ok(false),
            (_, Some(_)) => Ok(true),
            (_, None) => Err(misuse(code::ILLEGAL_STATE, "the external flag needs a capture")),
        }
    }
}

entry_points!(
    fn cuEventCreate(out: Out<Handle<Event>>, flags: u32) {
        let (mut driver, context) = Driver::in_context()?;
        out.required().and(known_flags(flags, 7))?;
        let timed = flags & DISABLE_TIMING == 0;
        require(!timed || flags & INTERPROCESS == 0, "an interprocess event must disable timing")?;
        let (inner, ticket) = (driver.gpu.create_event()?, Ticket::default());
        out.set(driver.events.insert(Event { context, inner, timed, ticket, captured: None }))
    }

    #[also(cuEventDestroy)]
    fn cuEventDestroy_v2(event: Handle<Event>) {
        let mut driver = Driver::working()?;
        let inner = driver.events.remove(event)?.inner;
        let work = Work::new(move |gpu, _| Ok(gpu.destroy_event(inner)?));
        driver.run(work, vm::Stream::DEFAULT).map(drop)
    }

    #[also(cuEventRecord_ptsz)]
    fn cuEventRecord(event: Handle<Event>, stream: Handle<Stream>) {
        cuEventRecordWithFlags(event, stream, 0)
    }

    #[also(cuEventRecordWithFlags_ptsz)]
    fn cuEventRecordWithFlags(event: Handle<Event>, stream: Handle<Stream>, flags: u32) {
        let (mut driver, stream) = Driver::on(stream)?;
        let inner = driver.event_of(event, driver.streams.get(stream)?.context)?;
        if driver.is_external(stream, flags)? {
            return driver.submit_task(stream, Operation::Record(event).into()).map(drop);
        }
        if let Some(capture) = driver.capture_of(stream) {
            let point = driver.captures.get(capture)?.frontier(stream)?;
            return driver.events.get_mut(event).map(|it| it.captured = Some((capture, point)));
        }
        let ticket = driver.submit(stream, Work::new(move |gpu, on| Ok(gpu.record(inner, on)?)))?;
        driver.events.get_mut(event).map(|event| event.recorded(ticket))
    }

    #[also(cuStreamWaitEvent_ptsz)]
    fn cuStreamWaitEvent(stream: Handle<Stream>, event: Handle<Event>, flags: u32) {
        let (mut driver, stream) = Driver::on(stream)?;
        let inner = driver.events.get(event)?.inner;
        if driver.is_external(stream, flags)? {
            return driver.submit_task(stream, Operation::Wait(event).into()).map(drop);
        }
        match (driver.captured(event)?, driver.capture_of(stream)) {
            (None, None) => {
                driver.submit(stream, Work::new(move |gpu, on| Ok(gpu.wait(on, inner)?))).map(drop)
            }
            (None, Some(own)) => {
                let message = "captured work cannot wait for an event from outside the capture";
                driver.spoil(vec![own], code::STREAM_CAPTURE_ISOLATION, message)
            }
            (Some((other, _)), Some(own)) if own != other => {
                let message = "this wait would merge two captures";
                driver.spoil(vec![own, other], code::STREAM_CAPTURE_MERGE, message)
            }
            (Some((capture, _)), None) if driver.streams.get(stream)?.is_legacy() => {
                let message = "the default stream cannot join a capture";
                driver.spoil(vec![capture], code::STREAM_CAPTURE_IMPLICIT, message)
            }
            (Some((capture, point)), _) => driver.captures.get_mut(capture)?.join(stream, &point),
        }
    }

    fn cuCtxRecordEvent(context: Handle<Context>, event: Handle<Event>) {
        let mut driver = Driver::lock()?;
        let context = driver.refuse_capture_in(context)?;
        let inner = driver.event_of(event, context)?;
        let work = Work::new(move |gpu, _| Ok(gpu.record_all(inner)?));
        let ticket = driver.run(work, vm::Stream::DEFAULT)?;
        driver.events.get_mut(event).map(|event| event.recorded(ticket))
    }

    fn cuCtxWaitEvent(context: Handle<Context>, event: Handle<Event>) {
        let mut driver = Driver::lock()?;
        driver.refuse_capture_in(context)?;
        let (_, inner) = driver.watch(event)?;
        driver.run(Work::new(move |gpu, _| Ok(gpu.wait_all(inner)?)), vm::Stream::DEFAULT).map(drop)
    }

    fn cuEventQuery(event: Handle<Event>) {
        Driver::working()?.finish(event, false)
    }

    fn cuEventSynchronize(event: Handle<Event>) {
        Driver::working()?.finish(event, true)
    }

    #[also(cuEventElapsedTime)]
    fn cuEventElapsedTime_v2(milliseconds: Out<f32>, start: Handle<Event>, end: Handle<Event>) {
        let mut driver = Driver::working()?;
        if milliseconds.is_null() {
            return Err(misuse(INVALID_HANDLE, "the pointer for the result is null"));
        }
        if !(driver.events.get(start)?.timed && driver.events.get(end)?.timed) {
            return Err(misuse(INVALID_HANDLE, "an event was created with timing disabled")
                .help("create both without CU_EVENT_DISABLE_TIMING"));
        }
        let ((first, start), (second, end)) = (driver.watch(start)?, driver.watch(end)?);
        if !driver.backlog.is_done(first.max(second)) {
            return Err(NOT_READY.into());
        }
        milliseconds.set(driver.gpu.elapsed_milliseconds(start, end)?)
    }
);
