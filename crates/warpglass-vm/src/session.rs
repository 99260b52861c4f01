//! Hands findings to the `warpglass run` that this process runs under.
//!
//! `WARPGLASS_RUN` names a socket. Each message is one connection and one JSON object, whose `type`
//! says what it is. The command closes the connection once it has shown and stored the message.
//! `WARPGLASS_WATCHER` names the test runner, if any, that is to hear of this process's findings.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, OnceLock};

use serde::Serialize;

use crate::Finding;

/// Digests of what has been sent, so that a mistake in a loop is reported once.
static SENT: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());

/// The environment as the first test began. Tests often clear it for a while.
static BEFORE_TESTS: OnceLock<Vec<(OsString, OsString)>> = OnceLock::new();

fn variable(name: &str) -> Option<OsString> {
    let earlier = || Some(BEFORE_TESTS.get()?.iter().find(|(key, _)| key == name)?.1.clone());
    std::env::var_os(name).or_else(earlier)
}

/// `identity` is [`Finding::identity`].
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
enum Message<'a> {
    Finding { identity: u64, finding: &'a Finding, drawing: String, watcher: Option<String> },
    Repeated { identity: u64, more: u64 },
    Suppressed { identity: u64 },
    Progress { kernel: &'a str, finished: u64, blocks: u64 },
}

fn deliver(message: &Message<'_>) -> io::Result<()> {
    let socket = variable("WARPGLASS_RUN").ok_or(io::ErrorKind::NotFound)?;
    let mut connection = UnixStream::connect(socket)?;
    connection.write_all(&serde_json::to_vec(message)?)?;
    connection.shutdown(Shutdown::Write)?;
    connection.read_to_end(&mut Vec::new()).map(drop)
}

fn deliver_once<'a>(key: impl Hash, message: impl FnOnce() -> Message<'a>) -> bool {
    let mut hasher = DefaultHasher::new();
    (std::process::id(), key).hash(&mut hasher);
    let digest = hasher.finish();
    // Never wait for the lock: a forked child may have inherited it held.
    SENT.try_lock().is_ok_and(|sent| sent.contains(&digest))
        || deliver(&message())
            .inspect(|()| _ = SENT.try_lock().map(|mut sent| sent.insert(digest)))
            .is_ok()
}

/// Reports a finding, unless this process has reported the very same one.
///
/// Returns false if there is no `warpglass run` to take it; the caller should then show it.
pub fn send(finding: &Finding) -> bool {
    let identity = finding.identity();
    let watcher = variable("WARPGLASS_WATCHER").and_then(|name| name.into_string().ok());
    let message = || Message::Finding { identity, finding, drawing: finding.in_colour(), watcher };
    deliver_once(serde_json::to_string(finding).ok(), message)
}

/// For between two tests: lets every finding be sent once more.
pub fn start_afresh() {
    BEFORE_TESTS.get_or_init(|| std::env::vars_os().collect());
    let _ = SENT.lock().map(|mut sent| sent.clear());
}

/// Adds to the count of a finding that has been sent.
pub fn send_repeats(finding: &Finding, more: u64) {
    let _ = deliver(&Message::Repeated { identity: finding.identity(), more });
}

/// Reports that a finding was suppressed.
pub fn send_suppressed(finding: &Finding) {
    let identity = finding.identity();
    deliver_once(identity, || Message::Suppressed { identity });
}

/// Says how far a kernel has got, if the command has a terminal to show that on.
pub fn send_progress(kernel: &str, finished: u64, blocks: u64) {
    if std::env::var_os("WARPGLASS_PROGRESS").is_some() {
        let _ = deliver(&Message::Progress { kernel, finished, blocks });
    }
}
