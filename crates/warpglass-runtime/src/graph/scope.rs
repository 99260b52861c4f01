//! The capture whose closure a thread is in. Work that the closure gives to a live stream would run once
//! and be missing from every replay, so it is refused.

use std::cell::RefCell;
use std::mem::{ManuallyDrop, replace};

use crate::backend::{Command, Space};
use crate::context::Use;
use crate::{Error, Result, Stream};

thread_local! {
    /// It is empty again before the thread ends. With no destructor, every launch can afford to look.
    static CAPTURE: RefCell<ManuallyDrop<Option<Stream>>> =
        const { RefCell::new(ManuallyDrop::new(None)) };
}

/// Runs `body` as part of this capture, or of none.
pub fn within<R>(capture: Option<Stream>, body: impl FnOnce() -> R) -> R {
    struct Outer(Option<Stream>);
    impl Drop for Outer {
        fn drop(&mut self) {
            self.0 = CAPTURE.with_borrow_mut(|current| replace(&mut **current, self.0.take()));
        }
    }
    let _outer = Outer(CAPTURE.with_borrow_mut(|current| replace(&mut **current, capture)));
    body()
}

#[inline]
fn is_within_capture() -> bool {
    CAPTURE.with_borrow(|capture| capture.is_some())
}

impl Stream {
    /// This stream if it is recording, or else the one that this thread's capture on its device has lent.
    #[doc(hidden)]
    #[inline]
    pub fn capture_in_progress(&self) -> Option<Stream> {
        if self.is_recording() {
            return Some(self.clone());
        }
        CAPTURE.with_borrow(|it| it.as_ref().filter(|it| it.device() == self.device()).cloned())
    }

    /// Lends `work` a stream that runs it now, even within a capture: this one, if it can.
    #[doc(hidden)]
    pub fn outside_capture<R>(&self, work: impl FnOnce(&Stream) -> R) -> R {
        let live = if self.is_capturing() { &self.device().stream() } else { self };
        within(None, || work(live))
    }

    /// Refuses a live stream within a capture's closure.
    #[doc(hidden)]
    #[inline]
    pub fn check_not_missed_by_capture(&self) -> Result<()> {
        if is_within_capture() && !self.is_capturing() { Err(missed()) } else { Ok(()) }
    }

    /// The same, but for what only sets data up or fetches it.
    #[inline]
    pub(crate) fn check_work(&self, commands: &[Command<'_>], uses: &[Use<'_>]) -> Result<()> {
        if is_within_capture() && !self.is_setup(commands, uses) { Err(missed()) } else { Ok(()) }
    }

    /// Whether it is a blocking transfer, or the fill that gives a new buffer its contents.
    #[cold]
    fn is_setup(&self, commands: &[Command<'_>], uses: &[Use<'_>]) -> bool {
        match (commands, uses) {
            ([], _) => true,
            ([Command::Copy { to, from, .. }], _) => {
                [to.space, from.space].contains(&Space::Pageable)
            }
            ([Command::Fill { .. }, ..], [(resource, _)]) => {
                self.context().state().records[resource.slot].history.source().is_none()
            }
            _ => false,
        }
    }
}

#[cold]
fn missed() -> Error {
    Error::invalid(
        "this work is not on the stream that `capture` lent, so it would run once and be missing \
         from the graph",
        "give it the closure's stream, to an array with `.on(stream)`; do what is to run only once \
         before the capture",
    )
}
