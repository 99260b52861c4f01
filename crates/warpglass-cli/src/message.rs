//! What processes send to the command. The other end is `warpglass_vm::session`.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::watchers::Watch;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum Message {
    Finding { process: u32, drawn: Box<Drawn> },
    Repeated { identity: u64, more: u64 },
    Suppressed { identity: u64 },
    Running(Box<Running>),
    Ended { process: u32 },
    Suppressions,
    Begin(Watch),
    End { watcher: String },
}

#[derive(Deserialize)]
pub struct Drawn {
    /// The same for findings of one kind at the same lines.
    pub identity: u64,
    pub finding: Finding,
    pub drawing: String,
    pub watcher: Option<String>,
}

/// How a long kernel stands.
#[derive(Deserialize)]
pub struct Running {
    pub process: u32,
    /// What to report if it goes no further.
    pub place: Drawn,
    /// What it has found since the last such message. Each comes again when the kernel ends.
    pub findings: Vec<Drawn>,
    pub elapsed: Duration,
    pub finished: u64,
    pub blocks: u64,
    /// Whether it has been told to stop.
    #[serde(skip)]
    pub is_stopped: bool,
}

/// A line of the report. The program may link a later Warpglass, so kinds stay text.
#[derive(Serialize, Deserialize, Default)]
pub struct Finding {
    pub kind: String,
    pub severity: String,
    pub message: String,
    pub kernel: Option<String>,
    pub locations: Vec<Location>,
    pub count: u64,
    pub notes: Vec<String>,
    pub help: Option<String>,
    /// The seed that first showed it, if several are tried.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    /// Whether a test runner answers for it, so that it has no say in the exit status.
    #[serde(skip)]
    pub delegated: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Location {
    pub file: String,
    pub line: u32,
    pub column: u32,
    pub label: String,
}

/// The kind of the lines which say that a run was cut short.
pub const INTERRUPTED: &str = "interrupted";

impl Finding {
    /// What the summary counts it as.
    pub fn class(&self) -> &str {
        match &*self.kind {
            "unsupported" => "unsupported feature",
            INTERRUPTED => INTERRUPTED,
            _ => &self.severity,
        }
    }

    /// Such as ` at app.cu:12`, or nothing.
    pub fn at(&self) -> String {
        self.locations.first().map_or(String::new(), |at| format!(" at {}:{}", at.file, at.line))
    }
}
