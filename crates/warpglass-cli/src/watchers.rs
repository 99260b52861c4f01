//! Tells a test runner which findings arose during each of its tests.
//!
//! A runner puts a name of its own in `WARPGLASS_WATCHER`. Its children inherit that, and every
//! finding carries it. The runner sends `begin` before a test and `end` after it, and `end` is
//! answered with what came under that name in between. The other end is `warpglass._watcher`.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::message::Finding;

/// What a runner asks for, as a test begins.
#[derive(Deserialize)]
pub struct Watch {
    watcher: String,
    /// The kinds that the test is meant to cause.
    expected: Vec<String>,
    /// Whether the runner shows the findings and answers for them in its own exit status.
    delegated: bool,
}

/// What the command is to do with a finding.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// Report it, draw it, and let it decide the exit status.
    Ordinary,
    /// Only report it.
    Delegated,
    /// Nothing.
    Expected,
}

#[derive(Serialize)]
struct Seen {
    kind: String,
    severity: String,
    drawing: String,
    /// Its place among the run's findings, if it is delegated.
    #[serde(skip)]
    index: Option<usize>,
}

#[derive(Default)]
pub struct Watchers {
    open: HashMap<String, (Watch, Vec<Seen>)>,
    expected: usize,
}

impl Watchers {
    pub fn begin(&mut self, watch: Watch) {
        let seen = self.open.remove(&watch.watcher).map(|(_, seen)| seen);
        self.open.insert(watch.watcher.clone(), (watch, seen.unwrap_or_default()));
    }

    /// What was found since `begin`, as JSON.
    pub fn end(&mut self, watcher: &str) -> Option<String> {
        serde_json::to_string(&self.open.remove(watcher)?.1).ok()
    }

    /// Keeps a finding for its watcher. `index` is the place that it is to have in the run's list.
    pub fn offer(
        &mut self,
        watcher: Option<&str>,
        finding: &Finding,
        drawing: &str,
        index: Option<usize>,
    ) -> Fate {
        let Some((watch, seen)) = watcher.and_then(|name| self.open.get_mut(name)) else {
            return Fate::Ordinary;
        };
        let fate = match (watch.expected.contains(&finding.kind), watch.delegated) {
            (true, _) => Fate::Expected,
            (false, true) => Fate::Delegated,
            (false, false) => Fate::Ordinary,
        };
        self.expected += usize::from(fate == Fate::Expected);
        seen.push(Seen {
            kind: finding.kind.clone(),
            severity: finding.severity.clone(),
            drawing: drawing.into(),
            index: index.filter(|_| fate == Fate::Delegated),
        });
        fate
    }

    /// How many findings were expected.
    pub fn expected(&self) -> usize {
        self.expected
    }

    /// The places and drawings of the findings that were delegated to a runner that then died.
    pub fn abandoned(self) -> Vec<(usize, String)> {
        let seen = self.open.into_values().flat_map(|(_, seen)| seen);
        let mut left: Vec<_> = seen.filter_map(|it| Some((it.index?, it.drawing))).collect();
        left.sort_unstable();
        left
    }
}
