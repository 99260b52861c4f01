//! The findings of a run: draws them, writes them to the report, and sums them up.

use std::collections::{HashMap, HashSet};

use crate::message::{Drawn, Finding};
use crate::report::Report;
use crate::watchers::{Fate, Watchers};
use crate::{Failure, printable, say};

/// Past this many, only the first finding of each kind is drawn. All are counted and reported.
const MOST_DRAWN: usize = 100;
/// How often one finding is drawn, when many processes make it.
const MOST_COPIES: usize = 10;

#[derive(Default)]
pub struct Findings {
    all: Vec<Finding>,
    /// Where the first finding with each identity is, and the count that it was drawn with.
    first: HashMap<u64, (usize, u64)>,
    /// By process and identity.
    sent: HashMap<(u32, u64), Sent>,
    suppressed: HashSet<u64>,
    seed: Option<u64>,
    report: Option<Report>,
    /// Whether a line of the report has changed since it was written.
    is_stale: bool,
    screen: Screen,
    pub watchers: Watchers,
}

enum Sent {
    Finally,
    /// Before its kernel had ended, so it will come again. With its place in the list, if it has one.
    Early(Option<usize>),
}

/// What has been drawn.
#[derive(Default)]
struct Screen {
    indices: HashSet<usize>,
    kinds: HashSet<String>,
    copies: HashMap<u64, usize>,
    left_out: usize,
}

impl Screen {
    fn draw(&mut self, index: usize, identity: u64, kind: &str, drawing: &str) {
        let copies = self.copies.entry(identity).or_default();
        *copies += 1;
        if self.kinds.insert(kind.into())
            || (*copies <= MOST_COPIES && self.indices.len() < MOST_DRAWN)
        {
            self.indices.insert(index);
            say(format_args!("{}\n", drawing.trim_end()));
        } else {
            self.left_out += 1;
        }
    }
}

impl Findings {
    pub fn new(report: Option<Report>) -> Self {
        Self { report, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    /// Returns how many findings the earlier seeds gave.
    pub fn begin_seed(&mut self, seed: u64) -> usize {
        self.seed = Some(seed);
        self.sent.clear();
        self.len()
    }

    pub fn add(&mut self, process: u32, drawn: Drawn) {
        match self.sent.insert((process, drawn.identity), Sent::Finally) {
            None | Some(Sent::Finally) => _ = self.admit(drawn),
            Some(Sent::Early(Some(index))) => {
                let Finding { seed, delegated, .. } = self.all[index];
                (self.all[index], self.is_stale) =
                    (Finding { seed, delegated, ..drawn.finding }, true);
            }
            Some(Sent::Early(None)) => {}
        }
    }

    /// Adds a finding whose kernel has not ended, unless an earlier launch made it too.
    pub fn add_early(&mut self, process: u32, drawn: Drawn) {
        let key = (process, drawn.identity);
        if !self.sent.contains_key(&key) {
            let index = self.admit(drawn);
            self.sent.insert(key, Sent::Early(index));
        }
    }

    /// Adds a line to the report, unless it has one of that kind.
    pub fn add_unless_kind(&mut self, finding: Finding) {
        if self.all.iter().all(|other| other.kind != finding.kind) {
            self.push(finding);
        }
    }

    /// Returns its place in the list, if it gets one.
    fn admit(&mut self, Drawn { identity, finding, drawing, watcher }: Drawn) -> Option<usize> {
        let index = self.all.len();
        let earlier = self.first.get(&identity).map(|&(first, _)| &self.all[first]);
        let is_news = earlier.is_none_or(|earlier| earlier.seed == self.seed);
        let fate =
            self.watchers.offer(watcher.as_deref(), &finding, &drawing, is_news.then_some(index));
        if !is_news || fate == Fate::Expected {
            return None;
        }
        self.first.entry(identity).or_insert((index, finding.count));
        self.push(Finding { delegated: fate == Fate::Delegated, ..finding });
        if fate == Fate::Ordinary {
            self.screen.draw(index, identity, &self.all[index].kind, &drawing);
        }
        Some(index)
    }

    fn push(&mut self, finding: Finding) {
        let finding = Finding { seed: self.seed, ..finding };
        self.report.iter_mut().for_each(|report| report.add(&finding));
        self.all.push(finding);
    }

    pub fn repeat(&mut self, identity: u64, more: u64) {
        let first = self.first.get(&identity).map(|&(index, _)| &mut self.all[index]);
        if let Some(first) = first.filter(|first| first.seed == self.seed) {
            (first.count, self.is_stale) = (first.count.saturating_add(more), true);
        }
    }

    pub fn suppress(&mut self, identity: u64) {
        self.suppressed.insert(identity);
    }

    /// Sums up on stderr, if there is anything to sum up.
    pub fn finish(self) -> Result<Vec<Finding>, Failure> {
        let Self { mut all, first, suppressed, report, is_stale, mut screen, watchers, .. } = self;
        let expected = watchers.expected();
        for (index, drawing) in watchers.abandoned() {
            all[index].delegated = false;
            screen.draw(index, index as u64, &all[index].kind, &drawing);
        }
        let mut repeated: Vec<_> = first.into_values().collect();
        repeated
            .retain(|(index, drawn)| all[*index].count > *drawn && screen.indices.contains(index));
        repeated.sort_unstable();
        for finding in repeated.iter().map(|&(index, _)| &all[index]) {
            let what = printable(&format!("{}{}", finding.kind, finding.at()));
            say(format_args!("warpglass: the {what} happened {} times in all", finding.count));
        }
        let count = |class: &'static str| {
            let count = all.iter().filter(|finding| finding.class() == class).count();
            (count > 0).then(|| counted(count, class))
        };
        let classes = ["error", "warning", "note", "unsupported feature"];
        let mut counts: Vec<_> = classes.into_iter().filter_map(count).collect();
        counts.extend((!suppressed.is_empty()).then(|| format!("{} suppressed", suppressed.len())));
        counts.extend((expected > 0).then(|| format!("{expected} expected")));
        if !counts.is_empty() {
            say(format_args!("warpglass: {}", counts.join(", ")));
        }
        if screen.left_out > 0 {
            say(format_args!("warpglass: {} not shown; --report gets them all", screen.left_out));
        }
        report.map_or(Ok(()), |report| report.finish(is_stale.then_some(&all)))?;
        Ok(all)
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
