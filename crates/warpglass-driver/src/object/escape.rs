//! The work that a capturing thread has sent to streams outside its capture.
//!
//! Which bytes a node touches is known only when it runs, so the two are compared at its first launch.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use warpglass_vm::{Accesses, Gpu};

/// How many pieces of work are kept for one capture.
const MAX_ESCAPES: usize = 16;

struct Escape {
    /// `None` once it has been reported.
    accesses: Option<Accesses>,
    /// Whether it went to a default stream, as work does whose stream has been forgotten.
    is_on_default_stream: bool,
}

/// The escapes of one capture, in order.
#[derive(Clone, Default)]
pub(crate) struct Escapes(Arc<Mutex<Vec<Escape>>>);

/// A captured node's place among its capture's escapes.
#[derive(Clone)]
pub(crate) struct EscapeCheck {
    escapes: Escapes,
    /// How many of them came before the node.
    earlier: usize,
    is_done: Arc<AtomicBool>,
}

impl Escapes {
    fn lock(&self) -> MutexGuard<'_, Vec<Escape>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, accesses: Accesses, is_on_default_stream: bool) {
        let mut escapes = self.lock();
        if escapes.len() < MAX_ESCAPES && !accesses.is_empty() {
            escapes.push(Escape { accesses: Some(accesses), is_on_default_stream });
        }
    }

    /// For a capture that has ended with no node.
    pub fn report_first(&self, gpu: &Gpu) {
        let report = |it: &Escape| {
            it.accesses.as_ref().filter(|_| it.is_on_default_stream)?.left_graph_empty()
        };
        let finding = self.lock().iter().find_map(report);
        finding.into_iter().for_each(|finding| gpu.report(finding));
    }

    /// For a node that is captured now.
    pub fn check(&self) -> EscapeCheck {
        EscapeCheck { escapes: self.clone(), earlier: self.lock().len(), is_done: Arc::default() }
    }
}

impl EscapeCheck {
    /// Runs `submit`, which submits the node, and reports each escape that shares data with it.
    pub fn run<T>(&self, gpu: &Gpu, submit: impl FnOnce() -> T) -> T {
        if self.is_done.swap(true, Ordering::Relaxed) || self.escapes.lock().is_empty() {
            return submit();
        }
        let (result, node) = Accesses::record(submit);
        for (index, escape) in self.escapes.lock().iter_mut().enumerate() {
            // Work on a stream of its own may be preparing, once, what later nodes use.
            if index >= self.earlier || escape.is_on_default_stream {
                escape.accesses.take_if(|escaped| gpu.check_escape(escaped, &node));
            }
        }
        result
    }
}
