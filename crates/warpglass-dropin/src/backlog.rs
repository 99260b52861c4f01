//! Runs the work of all streams, in the order in which it was submitted.
//!
//! That order satisfies every dependency that streams and events can express. Work is normally done
//! inside the call that submits it. A host function is the exception: it may wait for something
//! that its submitter has yet to do, such as releasing a mutex. So it goes to another thread, and
//! whatever is submitted before it ends queues up behind it.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use warpglass_vm::{Gpu, Site, Stream};

use crate::boundary::{self, Result};
use crate::code::{Code, OPERATING_SYSTEM, SUCCESS};

type Action = dyn Fn(&Gpu, Stream) -> Result + Send + Sync;

/// One operation. It has been validated, and owns its arguments, so it can run late or many times.
#[derive(Clone)]
pub struct Work {
    action: Arc<Action>,
    calls_program: bool,
}

impl Work {
    pub fn new(action: impl Fn(&Gpu, Stream) -> Result + Send + Sync + 'static) -> Self {
        let site = Site::current();
        let action = move |gpu: &Gpu, stream| site.enter(|| action(gpu, stream));
        Self { action: Arc::new(action), calls_program: false }
    }

    /// The same work on this stream, whichever it is submitted to.
    pub fn on(self, stream: Stream) -> Self {
        Self { action: Arc::new(move |gpu, _| (self.action)(gpu, stream)), ..self }
    }

    /// Calls one of the program's functions, with the state of the stream.
    pub fn host(function: impl Fn(Code) + Send + Sync + 'static) -> Self {
        let work = Self::new(move |gpu, stream| {
            let status = gpu.synchronize_stream(stream);
            IN_HOST_FUNCTION.set(true);
            function(status.map_or_else(|error| Code(error.status as u32), |()| SUCCESS));
            IN_HOST_FUNCTION.set(false);
            Ok(())
        });
        Self { calls_program: true, ..work }
    }
}

thread_local!(static IN_HOST_FUNCTION: Cell<bool> = const { Cell::new(false) });

pub fn in_host_function() -> bool {
    IN_HOST_FUNCTION.get()
}

/// How much work has to be done for a given piece to be done.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(u64);

#[derive(Default)]
pub struct Backlog {
    queue: Mutex<Queue>,
    changed: Condvar,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<(Work, Stream)>,
    submitted: Ticket,
    done: Ticket,
    has_thread: bool,
    /// The first failure of queued work, for the next wait to return.
    failure: Option<Code>,
}

impl Backlog {
    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn submit(&'static self, gpu: &'static Gpu, work: Work, stream: Stream) -> Result<Ticket> {
        let mut queue = self.lock();
        if queue.done == queue.submitted && !work.calls_program {
            let ticket = queue.done;
            drop(queue);
            return (work.action)(gpu, stream).map(|()| ticket);
        }
        if !queue.has_thread {
            let builder = std::thread::Builder::new().name("warpglass".into()).stack_size(8 << 20);
            builder.spawn(|| self.serve(gpu)).map_err(|_| OPERATING_SYSTEM)?;
            queue.has_thread = true;
        }
        queue.waiting.push_back((work, stream));
        queue.submitted.0 += 1;
        self.changed.notify_all();
        Ok(queue.submitted)
    }

    fn serve(&self, gpu: &Gpu) {
        let mut queue = self.lock();
        loop {
            let Some((work, stream)) = queue.waiting.pop_front() else {
                queue = self.changed.wait(queue).unwrap_or_else(PoisonError::into_inner);
                continue;
            };
            drop(queue);
            let code = boundary::enter("", move || (work.action)(gpu, stream));
            queue = self.lock();
            queue.failure = queue.failure.or((code != SUCCESS).then_some(code));
            queue.done.0 += 1;
            self.changed.notify_all();
        }
    }

    /// The ticket of the last work submitted.
    pub fn everything(&self) -> Ticket {
        self.lock().submitted
    }

    pub fn is_done(&self, ticket: Ticket) -> bool {
        self.lock().done >= ticket
    }

    pub fn wait(&self, ticket: Ticket) -> Result {
        let waited = self.changed.wait_while(self.lock(), |queue| queue.done < ticket);
        let mut queue = waited.unwrap_or_else(PoisonError::into_inner);
        queue.failure.take().map_or(Ok(()), |code| Err(code.into()))
    }
}
