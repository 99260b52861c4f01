//! Where in the host's program a call was made.
//!
//! The caller names the place with [`Site::enter`], and whatever it does inside is put down to it.
//! A site is one pointer; it becomes lines of source only when a finding needs them.

use std::cell::Cell;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use crate::Location;
use crate::finding::CALLED_FROM;

/// A line of the host's program.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Line {
    /// The path that its compiler or interpreter knows it by.
    pub file: String,
    /// From 1.
    pub number: u32,
}

impl Line {
    /// Its text, if the file can be read.
    pub fn text(&self) -> Option<String> {
        let path = Some(Path::new(&self.file)).filter(|path| path.is_file())?;
        let file = BufReader::new(std::fs::File::open(path).ok()?.take(16 << 20));
        let bytes = file.split(b'\n').nth(self.number.checked_sub(1)? as usize)?.ok()?;
        let text = String::from_utf8_lossy(&bytes);
        Some(text.trim_start_matches('\u{feff}').trim_end().chars().take(1000).collect())
    }
}

/// The file's name and the number, with the folder too where every project has such a file.
impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = self.file.rsplit('/');
        let name = parts.next().unwrap_or_default();
        match parts.next().filter(|_| matches!(name, "mod.rs" | "__init__.py")) {
            Some(folder) => write!(f, "{folder}/{name}:{}", self.number),
            None => write!(f, "{name}:{}", self.number),
        }
    }
}

/// A call stack that has been captured but perhaps not yet looked up.
pub trait Trace: Sync {
    /// The function that was called, such as `cuMemAlloc`.
    fn call(&self) -> &str;

    /// The line that made the call, then any that says more about who wanted it. May be empty.
    fn lines(&self) -> &[Line];
}

/// Where a call was made.
#[derive(Clone, Copy, Default)]
pub enum Site {
    /// Nobody said.
    #[default]
    Unknown,
    /// From `#[track_caller]`.
    Rust(&'static std::panic::Location<'static>),
    /// From a call stack. Equal stacks should share one value, as sites compare by address.
    Traced(&'static dyn Trace),
}

thread_local! {
    // This has no destructor, so it still works in a program's exit handlers.
    static CURRENT: Cell<Site> = const { Cell::new(Site::Unknown) };
}

impl Site {
    /// The caller's line.
    #[track_caller]
    pub fn here() -> Self {
        Self::Rust(std::panic::Location::caller())
    }

    /// The site that this thread has entered.
    pub fn current() -> Self {
        CURRENT.get()
    }

    /// Puts down to this site whatever `work` allocates, copies, fills or frees.
    pub fn enter<T>(self, work: impl FnOnce() -> T) -> T {
        struct Restore(Site);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0);
            }
        }
        let _outer = Restore(CURRENT.replace(self));
        work()
    }

    pub(crate) fn identity(self) -> usize {
        match self {
            Self::Unknown => 0,
            Self::Rust(location) => std::ptr::from_ref(location).addr(),
            Self::Traced(trace) => std::ptr::from_ref(trace).addr(),
        }
    }

    fn lines(self) -> Vec<Line> {
        match self {
            Self::Unknown => Vec::new(),
            Self::Rust(at) => vec![Line { file: at.file().into(), number: at.line() }],
            Self::Traced(trace) => trace.lines().to_vec(),
        }
    }

    /// Its lines, as a finding shows them.
    pub fn locate(self, label: &str) -> Vec<Location> {
        let labels = std::iter::once(label).chain(std::iter::repeat(CALLED_FROM));
        let locate = |(line, label): (Line, &str)| Location {
            text: line.text(),
            file: line.file,
            line: line.number,
            column: 0,
            label: label.into(),
        };
        self.lines().into_iter().zip(labels).map(locate).collect()
    }

    /// What follows "made" in the name of the allocation with this number.
    pub(crate) fn origin(self, number: u64) -> Option<String> {
        match (&self.lines()[..], self) {
            ([line], _) => Some(format!("at {line}")),
            ([line, .., outer], _) => Some(format!("at {line} (from {outer})")),
            ([], Self::Traced(trace)) => Some(format!("by {} (number {number})", trace.call())),
            ([], _) => None,
        }
    }
}

impl PartialEq for Site {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Site {}

impl Hash for Site {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl fmt::Debug for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Site").field(&self.lines()).finish()
    }
}
