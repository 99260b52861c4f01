//! Findings are values; `render` alone turns them into text.

mod render;

use std::fmt;

use serde::Serialize;

/// The kind of a fault.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Kind {
    /// An access outside the allocation or variable that it was meant for.
    OutOfBounds,
    /// An access to memory that has been freed, or to a local of a function that has returned.
    UseAfterFree,
    /// An address that is not a multiple of the access's size.
    Misaligned,
    /// A failed `assert`, or a trap.
    Assertion,
    /// A call or an instruction used against its rules.
    ApiMisuse,
    /// Two accesses by threads of one launch, one of them a write, that nothing orders.
    DataRace,
    /// The use of a value from memory that nothing has written.
    Uninitialized,
    /// Two pieces of work, or work and the host, that touch the same bytes in no set order.
    StreamRace,
    /// Threads of a block that meet at different barriers.
    BarrierDivergence,
    /// A warp-wide call by a lane outside its mask, or the use of a value from a lane that took no part.
    WarpMask,
    /// Memory that was never freed.
    Leak,
    /// Threads that will wait for ever.
    Deadlock,
    /// Something that the virtual GPU cannot do. It is not a fault in the program.
    Unsupported,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// How sure it is that a finding is a fault.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Severity {
    /// Worth knowing.
    Note,
    /// Likely to be a fault.
    Warning,
    /// A real fault in this run.
    Error,
}

/// A line that a finding points at.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Location {
    /// The path that the compiler was given, or `<ptx>` for a module without line information.
    pub file: String,
    /// From 1.
    pub line: u32,
    /// From 1, in bytes; 0 if unknown.
    pub column: u32,
    /// What happened here.
    pub label: String,
    /// The line itself, if the source could be read.
    #[serde(skip)]
    pub text: Option<String>,
}

/// One thing that went wrong. `Display` draws it like a compiler's error.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What kind of fault it is.
    pub kind: Kind,
    /// How sure that is.
    pub severity: Severity,
    /// What happened, in one line.
    pub message: String,
    /// The kernel in which it happened.
    pub kernel: Option<String>,
    /// Where it happened, then the calls that led there.
    pub locations: Vec<Location>,
    /// How many times it happened; the rest describes the first.
    pub count: u64,
    /// Details: the block, the addresses.
    pub notes: Vec<String>,
    /// What to do about it.
    pub help: Option<String>,
}

impl Finding {
    /// An error that happened once.
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self {
            kind,
            severity: Severity::Error,
            message: message.into(),
            kernel: None,
            locations: Vec::new(),
            count: 1,
            notes: Vec::new(),
            help: None,
        }
    }

    /// Adds a detail.
    #[must_use]
    pub fn with_note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// Says what to do.
    #[must_use]
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }
}

/// Receives what a [`Gpu`](crate::Gpu) has to say. It must not call back into that `Gpu`.
pub trait Observer: Send + Sync {
    /// Called once for each finding, as soon as the work that caused it has run.
    fn finding(&self, finding: &Finding);

    /// Called at a synchronisation with what kernels have printed since the last one.
    fn print(&self, text: &[u8]);
}

/// An [`Observer`] that drops everything. Errors still carry their findings.
#[derive(Debug, Clone, Copy)]
pub struct Silent;

impl Observer for Silent {
    fn finding(&self, _: &Finding) {}

    fn print(&self, _: &[u8]) {}
}
