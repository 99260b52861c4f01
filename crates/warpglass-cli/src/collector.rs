//! Receives the findings of every process in a run, shows them and writes the report.
//!
//! A process connects once for each message, sends one JSON object, and waits for the connection to
//! close. So a finding is on stderr and in the report before the program goes on, wherever its own
//! stderr points and however it then ends. The other end is `warpglass_vm::session`.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::progress::Progress;
use crate::report::Report;
use crate::watchers::{Fate, Watch, Watchers};
use crate::{Failure, say};

/// More findings than this are counted and reported, but not drawn.
const MOST_DRAWN: usize = 100;

/// `identity` is the same for findings of one kind at the same lines.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
enum Message {
    Finding { identity: u64, finding: Finding, drawing: String, watcher: Option<String> },
    Repeated { identity: u64, more: u64 },
    Suppressed { identity: u64 },
    Progress { kernel: String, finished: u64, blocks: u64 },
    Begin(Watch),
    End { watcher: String },
}

/// A line of the report. The program may link a later Warpglass, so kinds stay text.
#[derive(Serialize, Deserialize)]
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

impl Finding {
    /// What the summary counts it as.
    pub fn class(&self) -> &str {
        if self.kind == "unsupported" { "unsupported feature" } else { &self.severity }
    }
}

#[derive(Default)]
struct Log {
    findings: Vec<Finding>,
    /// Where the first finding with each identity is, and the count that it was drawn with.
    first: HashMap<u64, (usize, u64)>,
    suppressed: HashSet<u64>,
    seed: Option<u64>,
    report: Option<Report>,
    progress: Progress,
    watchers: Watchers,
}

pub struct Collector(Arc<Mutex<Log>>);

impl Collector {
    /// Each message is also passed on to the collector at `outer`.
    pub fn start(
        socket: &Path,
        report: Option<Report>,
        outer: Option<PathBuf>,
    ) -> Result<Self, Failure> {
        let listener = UnixListener::bind(socket).map_err(|error| {
            Failure::new(
                format!("cannot listen for findings at {socket:?}: {error}"),
                "set TMPDIR to a folder on a file system that can hold sockets",
            )
        })?;
        let collector = Self(Arc::new(Mutex::new(Log { report, ..Log::default() })));
        let shared = Self(Arc::clone(&collector.0));
        thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                // A process that has died or speaks nonsense needs no answer.
                let _ = shared.serve(&connection, outer.as_deref());
            }
        });
        Ok(collector)
    }

    fn serve(&self, mut connection: &UnixStream, outer: Option<&Path>) -> io::Result<()> {
        // A process that is stopped in mid-message must not hold up the others for ever.
        connection.set_read_timeout(Some(Duration::from_secs(60)))?;
        connection.set_write_timeout(Some(Duration::from_secs(60)))?;
        let mut text = Vec::new();
        connection.read_to_end(&mut text)?;
        let message = serde_json::from_slice(&text)?;
        let answer = self.log().record(message);
        if let Some(outer) = outer {
            // The outer run may have ended, and this one has the message in any case.
            let _ = pass_on(&text, outer);
        }
        answer.map_or(Ok(()), |answer| connection.write_all(answer.as_bytes()))
    }

    fn log(&self) -> MutexGuard<'_, Log> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs the program with one of several seeds, and also returns how many findings were new.
    pub fn with_seed<T>(&self, seed: u64, run: impl FnOnce() -> T) -> (T, usize) {
        self.log().seed = Some(seed);
        let before = self.log().findings.len();
        let result = run();
        let mut log = self.log();
        log.progress.clear();
        (result, log.findings.len() - before)
    }

    /// Sums up on stderr, if there is anything to sum up.
    pub fn finish(self) -> Result<Vec<Finding>, Failure> {
        let Log { mut findings, first, suppressed, report, mut progress, watchers, .. } =
            std::mem::take(&mut *self.log());
        progress.clear();
        let expected = watchers.expected();
        for (index, drawing) in watchers.abandoned() {
            findings[index].delegated = false;
            draw(index, &drawing);
        }
        let mut repeated: Vec<_> = first.into_values().collect();
        repeated.retain(|&(index, drawn)| findings[index].count > drawn);
        repeated.sort_unstable();
        for &(index, _) in repeated.iter().filter(|(index, _)| *index < MOST_DRAWN) {
            let Finding { kind, locations, count, .. } = &findings[index];
            let place = locations.first().map(|at| format!(" at {}:{}", at.file, at.line));
            let what = crate::printable(&format!("{kind}{}", place.unwrap_or_default()));
            say(format_args!("warpglass: the {what} happened {count} times in all"));
        }
        let count = |class: &'static str| {
            let count = findings.iter().filter(|finding| finding.class() == class).count();
            (count > 0).then(|| counted(count, class))
        };
        let classes = ["error", "warning", "note", "unsupported feature"];
        let mut counts: Vec<_> = classes.into_iter().filter_map(count).collect();
        counts.extend((!suppressed.is_empty()).then(|| format!("{} suppressed", suppressed.len())));
        counts.extend((expected > 0).then(|| format!("{expected} expected")));
        if !counts.is_empty() {
            say(format_args!("warpglass: {}", counts.join(", ")));
        }
        if findings.len() > MOST_DRAWN {
            say(format_args!(
                "warpglass: the first {MOST_DRAWN} are shown; --report gets them all"
            ));
        }
        report.map_or(Ok(()), |report| report.finish(&findings, !repeated.is_empty()))?;
        Ok(findings)
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn draw(index: usize, drawing: &str) {
    if index < MOST_DRAWN {
        say(format_args!("{}\n", drawing.trim_end()));
    }
}

fn pass_on(message: &[u8], socket: &Path) -> io::Result<()> {
    let mut connection = UnixStream::connect(socket)?;
    connection.write_all(message)?;
    connection.shutdown(Shutdown::Write)?;
    io::copy(&mut connection, &mut io::sink()).map(drop)
}

impl Log {
    fn add(&mut self, identity: u64, finding: Finding, drawing: &str, watcher: Option<&str>) {
        let index = self.findings.len();
        let earlier = self.first.get(&identity).map(|&(first, _)| &self.findings[first]);
        let is_news = earlier.is_none_or(|earlier| earlier.seed == self.seed);
        let fate = self.watchers.offer(watcher, &finding, drawing, is_news.then_some(index));
        if !is_news || fate == Fate::Expected {
            return;
        }
        self.first.entry(identity).or_insert((index, finding.count));
        let finding = Finding { seed: self.seed, delegated: fate == Fate::Delegated, ..finding };
        self.report.iter_mut().for_each(|report| report.add(&finding));
        self.findings.push(finding);
        if fate == Fate::Ordinary {
            self.progress.clear();
            draw(index, drawing);
        }
    }

    /// Returns the answer, if the message is a question.
    fn record(&mut self, message: Message) -> Option<String> {
        match message {
            Message::Finding { identity, finding, drawing, watcher } => {
                self.add(identity, finding, &drawing, watcher.as_deref());
            }
            Message::Begin(watch) => self.watchers.begin(watch),
            Message::End { watcher } => return self.watchers.end(&watcher),
            Message::Repeated { identity, more } => {
                let first = self.first.get(&identity).map(|&(index, _)| &mut self.findings[index]);
                if let Some(first) = first.filter(|first| first.seed == self.seed) {
                    first.count = first.count.saturating_add(more);
                }
            }
            Message::Suppressed { identity } => _ = self.suppressed.insert(identity),
            Message::Progress { kernel, finished, blocks } => {
                self.progress.show(&kernel, finished, blocks);
            }
        }
        None
    }
}
