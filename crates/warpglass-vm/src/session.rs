//! Hands findings to the `warpglass run` that this process runs under.
//!
//! `WARPGLASS_RUN` names a socket. Each finding is one connection: a line of JSON, then the
//! drawing. The command closes the connection once it has shown and stored the finding.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::Mutex;

use crate::Finding;

/// Digests of what has been sent, so that a mistake in a loop is reported once.
static SENT: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());

/// Reports a finding, unless this process has reported the very same one.
///
/// Returns false if there is no `warpglass run` to take it; the caller should then show it.
pub fn send(finding: &Finding) -> bool {
    let Some(socket) = std::env::var_os("WARPGLASS_RUN") else { return false };
    let Ok(line) = serde_json::to_string(finding) else { return false };
    let mut hasher = DefaultHasher::new();
    (std::process::id(), &line).hash(&mut hasher);
    let digest = hasher.finish();
    // Never wait for the lock: a forked child may have inherited it held.
    if SENT.try_lock().is_ok_and(|sent| sent.contains(&digest)) {
        return true;
    }
    let deliver = || -> io::Result<()> {
        let mut connection = UnixStream::connect(&socket)?;
        connection.write_all(format!("{line}\n{}", finding.in_colour()).as_bytes())?;
        connection.shutdown(Shutdown::Write)?;
        connection.read_to_end(&mut Vec::new()).map(drop)
    };
    deliver().inspect(|()| _ = SENT.try_lock().map(|mut sent| sent.insert(digest))).is_ok()
}
