//! Findings are values; `render` alone turns them into text.

mod caller;
mod ledger;
mod render;
mod suppress;

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::ControlFlow;
use std::time::Duration;

pub(crate) use caller::is_library;
pub(crate) use ledger::Ledger;
use serde::Serialize;
pub use suppress::Suppressions;

/// The label of a line that only leads to the one before it.
pub(crate) const CALLED_FROM: &str = "called from here";

const PANICKED: &str = "a kernel written in Rust panicked";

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
    /// A kernel that was still running when its run was cut short.
    Interrupted,
}

impl Kind {
    /// Those that can be suppressed.
    const ALL: [Self; 13] = [
        Self::OutOfBounds,
        Self::UseAfterFree,
        Self::Misaligned,
        Self::Assertion,
        Self::ApiMisuse,
        Self::DataRace,
        Self::Uninitialized,
        Self::StreamRace,
        Self::BarrierDivergence,
        Self::WarpMask,
        Self::Leak,
        Self::Deadlock,
        Self::Unsupported,
    ];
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

impl Location {
    #[doc(hidden)]
    pub fn new(file: &str, line: u32, column: u32, label: String, text: Option<String>) -> Self {
        Self { file: file.into(), line, column, label, text }
    }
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
    /// Where it happened, then the calls that led there, labelled `called from here`. A race has
    /// the later access with its calls, then the earlier with its calls.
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

    pub(crate) fn panic() -> Self {
        Self::new(Kind::Assertion, PANICKED)
            .with_help("wait for the kernel's stream: the error of that call has the message")
    }

    /// Whether it stands for a panic, which only the library that made the kernel can put in words.
    #[doc(hidden)]
    pub fn is_unexplained_panic(&self) -> bool {
        self.message == PANICKED
    }

    /// The same for findings of one kind and severity at the same lines, in either order.
    pub(crate) fn identity(&self) -> u64 {
        let is_refusal = self.locations.first().is_none_or(|at| at.label == caller::REFUSED);
        // The host often makes all of its calls through one wrapper, so there the callers count.
        let on_host = is_refusal || matches!(self.kind, Kind::StreamRace | Kind::Leak);
        let places = self.locations.iter().filter(|at| on_host || at.label != CALLED_FROM);
        let mut lines: Vec<_> = places.map(|at| (&at.file, at.line)).collect();
        lines.sort_unstable();
        // Every module without line information has the same name for its text.
        let kernel = self.kernel.as_ref().filter(|_| lines.iter().any(|line| line.0 == "<ptx>"));
        // One line can make several mistakes, but those that differ only in their numbers are one.
        let words = self.message.split(|c: char| !c.is_alphanumeric() && c != '_');
        let is_word = |word: &&str| is_refusal && word.starts_with(|c: char| !c.is_ascii_digit());
        let message: Vec<_> =
            words.filter(is_word).map(|word| word.trim_end_matches('s')).collect();
        let mut hasher = DefaultHasher::new();
        (self.kind, self.severity, lines, kernel, message).hash(&mut hasher);
        hasher.finish()
    }

    /// In a finding about a kernel that was written in Rust, puts Rust's names for CUDA's.
    pub(crate) fn speak_rust(&mut self) {
        const NAMES: [(&str, &str); 6] = [
            ("__syncthreads()", "sync_threads()"),
            ("__syncwarp", "sync_warp"),
            ("__threadfence()", "fence(Scope::Device)"),
            ("__threadfence_block()", "fence(Scope::Block)"),
            ("as `atomicAdd` has", "`Scope::Device`"),
            ("atomicAdd", "atomic(..).fetch_add"),
        ];
        if self.locations.iter().any(|at| at.file.ends_with(".rs")) {
            for text in self.help.iter_mut().chain([&mut self.message]) {
                *text =
                    NAMES.iter().fold(text.clone(), |text, (cuda, rust)| text.replace(cuda, rust));
            }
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

/// How a kernel that has been running for a while stands.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Running {
    /// Its name and the lines that its threads are at, as a finding for if it goes no further.
    pub place: Finding,
    /// What has been found since the last call. Each is reported again, with its count, at the end.
    pub findings: Vec<Finding>,
    /// How long it has run.
    pub elapsed: Duration,
    /// How many of its blocks have finished.
    pub finished: u64,
    /// How many it has.
    pub blocks: u64,
}

impl Running {
    /// Until a kernel has run for this long, its output waits for a synchronisation, as on hardware.
    pub const LONG: Duration = Duration::from_secs(1);
}

/// Receives what a [`Gpu`](crate::Gpu) has to say. It must not call back into that `Gpu`.
pub trait Observer: Send + Sync {
    /// Where the host made the call that is being refused. The device is locked meanwhile.
    fn caller(&self) -> crate::Site {
        crate::Site::Unknown
    }

    /// Called once for each finding, as soon as the work that caused it has run.
    fn finding(&self, finding: &Finding);

    /// Called now and then when a finding has happened `more` times since the last call about it.
    fn repeated(&self, _finding: &Finding, _more: u64) {}

    /// Called in place of `finding` for one that is suppressed.
    fn suppressed(&self, _finding: &Finding) {}

    /// Called a few times a second, from any thread, while a long kernel runs. To break is to stop
    /// the kernel, which fails the device.
    fn running(&self, _kernel: &Running) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    /// Called when the kernel that `running` was about has ended, after all of its findings.
    fn ended(&self) {}

    /// Called with what kernels have printed: at a synchronisation, or while a long one runs.
    fn print(&self, text: &[u8]);
}

/// An [`Observer`] that drops everything. Errors still carry their findings.
#[derive(Debug, Clone, Copy)]
pub struct Silent;

impl Observer for Silent {
    fn finding(&self, _: &Finding) {}

    fn print(&self, _: &[u8]) {}
}
