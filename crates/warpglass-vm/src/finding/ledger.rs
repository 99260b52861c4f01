//! Keeps one of each finding that does not fail the device, and counts the repeats.

use std::collections::{BTreeMap, HashMap};

use super::{Finding, Observer, Severity};
use crate::Config;

#[derive(Default)]
pub(crate) struct Ledger {
    entries: Vec<Entry>,
    /// By [`Finding::identity`] and by whether it is suppressed, which its kernel may decide.
    index: HashMap<(u64, bool), usize>,
    /// How often each error has happened since errors were last taken.
    fresh: BTreeMap<usize, u64>,
}

struct Entry {
    /// The first, with the count of all.
    finding: Finding,
    suppressed: bool,
    /// The count that the observer knows of.
    told: u64,
}

impl Entry {
    fn tell(&mut self, observer: &dyn Observer) {
        if !self.suppressed && self.told < self.finding.count {
            observer.repeated(&self.finding, self.finding.count - self.told);
            self.told = self.finding.count;
        }
    }
}

impl Ledger {
    /// The observer hears of a new finding at once, and of an old one when its count has doubled.
    pub fn add(&mut self, mut finding: Finding, config: &Config, observer: &dyn Observer) {
        let (identity, count) = (finding.identity(), finding.count);
        let suppressed = !config.judge(&mut finding);
        let index = *self.index.entry((identity, suppressed)).or_insert(self.entries.len());
        if !suppressed && finding.severity == Severity::Error {
            *self.fresh.entry(index).or_default() += count;
        }
        let Some(entry) = self.entries.get_mut(index) else {
            if suppressed {
                observer.suppressed(&finding)
            } else {
                observer.finding(&finding)
            }
            return self.entries.push(Entry { finding, suppressed, told: count });
        };
        entry.finding.count = entry.finding.count.saturating_add(count);
        if entry.finding.count / 2 >= entry.told {
            entry.tell(observer);
        }
    }

    /// Brings the observer's counts up to date.
    pub fn settle(&mut self, observer: &dyn Observer) {
        self.entries.iter_mut().for_each(|entry| entry.tell(observer));
    }

    pub fn take_errors(&mut self) -> Vec<Finding> {
        let recent =
            |(index, count): (usize, u64)| Finding { count, ..self.entries[index].finding.clone() };
        std::mem::take(&mut self.fresh).into_iter().map(recent).collect()
    }

    pub fn findings(&self, suppressed: bool) -> Vec<Finding> {
        let wanted = self.entries.iter().filter(|entry| entry.suppressed == suppressed);
        wanted.map(|entry| entry.finding.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;
    use crate::{Kind, Location, Suppressions};

    /// The count that each call added.
    #[derive(Default)]
    struct Calls(Mutex<Vec<u64>>);

    impl Observer for Calls {
        fn finding(&self, finding: &Finding) {
            self.repeated(finding, finding.count);
        }

        fn repeated(&self, _: &Finding, more: u64) {
            self.0.lock().unwrap().push(more);
        }

        fn print(&self, _: &[u8]) {}
    }

    fn race(lines: [u32; 2]) -> Finding {
        let at =
            |line| Location { file: "k".into(), line, column: 0, label: "".into(), text: None };
        Finding { locations: lines.map(at).into(), ..Finding::new(Kind::DataRace, "a race") }
    }

    #[test]
    fn repeats_are_counted_and_seldom_told() {
        let (mut ledger, calls, config) = (Ledger::default(), Calls::default(), Config::default());
        (0..1000).for_each(|n| ledger.add(race([[1, 2], [2, 1]][n % 2]), &config, &calls));
        ledger.settle(&calls);
        let calls_made = calls.0.lock().unwrap().clone();
        assert_eq!((calls_made.len(), calls_made.iter().sum::<u64>()), (11, 1000));
        assert_eq!(ledger.take_errors(), [Finding { count: 1000, ..race([1, 2]) }]);
        assert_eq!(ledger.take_errors(), []);
        [[1, 2], [1, 3]].into_iter().for_each(|lines| ledger.add(race(lines), &config, &calls));
        assert_eq!(ledger.take_errors(), [race([1, 2]), race([1, 3])]);
    }

    #[test]
    fn a_warning_is_an_error_only_if_denied_and_not_suppressed() {
        for (deny_warnings, rules, errors) in [(false, "", 0), (true, "", 1), (true, "*", 0)] {
            let suppressions = Suppressions::parse(rules).unwrap();
            let config = Config { deny_warnings, suppressions, ..Config::default() };
            let mut ledger = Ledger::default();
            let warning = Finding { severity: Severity::Warning, ..race([1, 2]) };
            ledger.add(warning, &config, &Calls::default());
            assert_eq!(ledger.take_errors().len(), errors);
            assert_eq!(ledger.findings(true).len(), rules.len());
        }
    }
}
