//! Receives the findings of every process in a run, shows them and writes the report.
//!
//! A process connects once for each finding, sends a line of JSON followed by the drawing, and
//! waits for the connection to close. So a finding is on stderr and in the report before the
//! program goes on, wherever its own stderr points and however it then ends. The other end is
//! `warpglass_vm::session`.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use crate::{Failure, say};

/// More findings than this are counted and reported, but not drawn.
const MOST_DRAWN: usize = 100;

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub errors: usize,
    pub unsupported: usize,
    warnings: usize,
    all: usize,
}

struct Report {
    path: PathBuf,
    /// Becomes the error, once a write has failed.
    file: io::Result<File>,
}

#[derive(Default)]
struct Log {
    tally: Tally,
    report: Option<Report>,
}

pub struct Collector(Arc<Mutex<Log>>);

impl Collector {
    pub fn start(socket: &Path, report: Option<&Path>) -> Result<Self, Failure> {
        let report = report.map(|path| Report { path: path.into(), file: File::create(path) });
        report.as_ref().map_or(Ok(()), Report::check)?;
        let listener = UnixListener::bind(socket).map_err(|error| {
            Failure::new(
                format!("cannot listen for findings at {socket:?}: {error}"),
                "set TMPDIR to a folder on a file system that can hold sockets",
            )
        })?;
        let log = Arc::new(Mutex::new(Log { report, ..Log::default() }));
        let shared = Arc::clone(&log);
        thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                if let Ok(message) = receive(&connection) {
                    shared.lock().unwrap_or_else(PoisonError::into_inner).record(&message);
                }
            }
        });
        Ok(Self(log))
    }

    /// Sums up on stderr, if there is anything to sum up.
    pub fn finish(self) -> Result<Tally, Failure> {
        let log = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let Tally { errors, unsupported, warnings, all } = log.tally;
        let counts: Vec<_> =
            [(errors, "error"), (warnings, "warning"), (unsupported, "unsupported feature")]
                .into_iter()
                .filter(|&(count, _)| count > 0)
                .map(|(count, noun)| format!("{count} {noun}{}", if count > 1 { "s" } else { "" }))
                .collect();
        if !counts.is_empty() {
            say(format_args!("warpglass: {}", counts.join(", ")));
        }
        if all > MOST_DRAWN {
            say(format_args!(
                "warpglass: the first {MOST_DRAWN} are shown; --report gets them all"
            ));
        }
        log.report.as_ref().map_or(Ok(()), Report::check)?;
        Ok(log.tally)
    }
}

fn receive(mut connection: &UnixStream) -> io::Result<String> {
    // A process that is stopped in mid-message must not hold up the others for ever.
    connection.set_read_timeout(Some(Duration::from_secs(60)))?;
    let mut message = String::new();
    connection.read_to_string(&mut message)?;
    Ok(message)
}

impl Log {
    fn record(&mut self, message: &str) {
        let Some((line, drawing)) = message.split_once('\n') else { return };
        let Ok(finding) = serde_json::from_str::<serde_json::Value>(line) else { return };
        match (finding["kind"].as_str(), finding["severity"].as_str()) {
            (Some("unsupported"), _) => self.tally.unsupported += 1,
            (_, Some("error")) => self.tally.errors += 1,
            (_, Some("warning")) => self.tally.warnings += 1,
            _ => {}
        }
        self.tally.all += 1;
        if let Some(report) = &mut self.report
            && let Ok(file) = &mut report.file
            && let Err(error) = file.write_all(&message.as_bytes()[..=line.len()])
        {
            report.file = Err(error);
        }
        if self.tally.all <= MOST_DRAWN {
            say(format_args!("{}\n", drawing.trim_end()));
        }
    }
}

impl Report {
    fn check(&self) -> Result<(), Failure> {
        self.file.as_ref().map(drop).map_err(|error| {
            Failure::new(
                format!("cannot write the report to {:?}: {error}", self.path),
                "give --report a file in a folder that exists, has room and lets you write",
            )
        })
    }
}
