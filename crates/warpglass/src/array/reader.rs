//! An array as an operand of an expression, which goes on meaning what the array held at the time.

use std::ops::Range;
use std::sync::OnceLock;

use super::storage::{View, overlap};
use crate::{Result, Stream};

pub struct Reader {
    pub view: View,
    /// The copy that takes the view's place, if that has been written since.
    saved: OnceLock<View>,
    capture: Option<Box<Capture>>,
}

/// The capture that a reader was made in. Within it, the reader means what the array holds at that point of
/// each replay, so its copy is made by the graph.
struct Capture {
    stream: Stream,
    saved: OnceLock<View>,
}

impl Reader {
    pub fn new(view: &View) -> Self {
        let capture = view.stream.capture_in_progress();
        let capture = capture.map(|stream| Box::new(Capture { stream, saved: OnceLock::new() }));
        Self { view: view.clone(), saved: OnceLock::new(), capture }
    }

    fn recording(&self) -> Option<&Capture> {
        self.capture.as_deref().filter(|capture| capture.stream.is_recording())
    }

    /// What is to be read in the view's place. It stretches to the view's shape.
    pub fn saved(&self) -> Option<&View> {
        self.recording().map_or(&self.saved, |capture| &capture.saved).get()
    }

    /// Whether no write can concern it any more.
    pub fn is_detached(&self) -> bool {
        self.saved.get().is_some() && self.saved().is_some()
    }

    /// Copies what it reads, if `writer` is about to be given a write to that.
    pub fn save_if_within(&self, written: &Range<u64>, writer: &Stream) -> Result<()> {
        if !overlap(&self.view.span(), written) {
            return Ok(());
        }
        if let Some(Capture { stream, saved }) = self.recording() {
            self.copy(stream, saved)?;
            if writer.capture_in_progress().is_some() {
                return Ok(());
            }
        }
        self.view.stream.outside_capture(|stream| self.copy(stream, &self.saved))
    }

    fn copy(&self, stream: &Stream, saved: &OnceLock<View>) -> Result<()> {
        if saved.get().is_none() {
            // If another thread has been quicker, its copy is as good.
            let _ =
                saved.set(self.view.with(self.view.layout.without_repeats()).on(stream).copy()?);
        }
        Ok(())
    }
}
