//! Rules that say which findings a user does not want to hear of.

use std::io::Read;
use std::path::Path;

use wildmatch::WildMatch;

use crate::{Finding, Kind, session};

/// A longer file is surely something else.
const MAX_BYTES: u64 = 1 << 20;

/// Why rules could not be read, and what to do about it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SuppressionError(String);

/// Findings that are to be counted but not reported.
///
/// Each line is a rule: a kind or `*`, then perhaps `kernel=PATTERN` and `path=PATTERN`.
/// `docs/command.md` describes the format.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Suppressions(Vec<Rule>);

#[derive(Debug, Clone, Default, PartialEq, Eq)]
struct Rule {
    kind: Option<Kind>,
    kernel: Option<String>,
    path: Option<String>,
}

impl Suppressions {
    /// Reads rules from text.
    ///
    /// # Errors
    ///
    /// Names the first line that is not a rule, and says what it should be.
    pub fn parse(text: &str) -> Result<Self, SuppressionError> {
        Self::named("the suppressions", text)
    }

    /// Reads rules from a UTF-8 file.
    ///
    /// # Errors
    ///
    /// As for [`parse`](Self::parse), or if the file cannot be read.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, SuppressionError> {
        let path = path.as_ref();
        let refuse = |cause: &str| {
            SuppressionError(format!("cannot read suppressions from {path:?}: {cause}"))
        };
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| refuse(&format!("{error}; check the path")))?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(refuse("it is larger than 1 MiB; check that it is the right file"));
        }
        let text = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0'));
        let text = text.ok_or_else(|| refuse("it is not UTF-8 text; save it as UTF-8"))?;
        Self::named(&format!("{path:?}"), text)
    }

    /// The rules of the file that `WARPGLASS_SUPPRESS` names, or else those of the `warpglass run`
    /// above this process.
    ///
    /// # Errors
    ///
    /// If the file cannot be read as rules.
    pub fn from_env() -> Result<Self, SuppressionError> {
        let rules = match std::env::var_os("WARPGLASS_SUPPRESS").filter(|path| !path.is_empty()) {
            Some(path) => Self::from_file(path),
            None => Self::parse(&session::suppressions()),
        };
        rules.map_err(|error| SuppressionError(format!("WARPGLASS_SUPPRESS: {error}")))
    }

    fn named(name: &str, text: &str) -> Result<Self, SuppressionError> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let rule = |(index, line): (usize, &str)| {
            let refuse = |cause| format!("line {} of {name}: {cause}", index + 1);
            let rule = Rule::parse(line).map_err(refuse);
            rule.map_err(SuppressionError).transpose()
        };
        text.split(['\n', '\r']).enumerate().filter_map(rule).collect::<Result<_, _>>().map(Self)
    }

    /// Whether some rule matches a finding.
    pub fn covers(&self, finding: &Finding) -> bool {
        self.0.iter().any(|rule| rule.covers(finding))
    }
}

/// Writes the rules in the form that [`Suppressions::parse`] reads.
impl std::fmt::Display for Suppressions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for Rule { kind, kernel, path } in &self.0 {
            f.write_str(&kind.map_or("*".into(), |kind| kind.to_string()))?;
            for (key, pattern) in [("kernel", kernel), ("path", path)] {
                if let Some(pattern) = pattern {
                    write!(f, " {key}='{}'", pattern.replace('\'', r"'\''"))?;
                }
            }
            f.write_str("\n")?;
        }
        Ok(())
    }
}

impl Rule {
    /// `None` for a line with no rule on it.
    fn parse(line: &str) -> Result<Option<Self>, String> {
        let words =
            shlex::split(line).ok_or("a quote is not closed, or the line ends with `\\`")?;
        let Some((kind, conditions)) = words.split_first() else { return Ok(None) };
        let kinds = Kind::SUPPRESSIBLE.map(|kind| kind.to_string());
        let mut rule = match kinds.iter().position(|known| known == kind) {
            Some(known) => Self { kind: Some(Kind::SUPPRESSIBLE[known]), ..Self::default() },
            None if kind == "*" => Self::default(),
            None => {
                let kinds = kinds.join(", ");
                return Err(format!("{kind:?} is not a kind; start with `*` or one of {kinds}"));
            }
        };
        for condition in conditions {
            let (key, field, pattern) = match condition.split_once('=') {
                Some((key @ "kernel", pattern)) => (key, &mut rule.kernel, pattern),
                Some((key @ "path", pattern)) => (key, &mut rule.path, pattern),
                _ => {
                    return Err(format!(
                        "{condition:?} is neither `kernel=PATTERN` nor `path=PATTERN`; leave no \
                         space around `=`, and quote a pattern that has spaces"
                    ));
                }
            };
            if pattern.trim_matches('/').is_empty() {
                return Err(format!("`{key}=` has no pattern; give one, or leave it out"));
            }
            if field.replace(pattern.to_owned()).is_some() {
                return Err(format!("`{key}=` is given twice; write one rule for each"));
            }
        }
        Ok(Some(rule))
    }

    fn covers(&self, finding: &Finding) -> bool {
        let in_kernel = |pattern: &String| {
            // A template's name stands for all of its instances.
            let patterns = [pattern.clone(), format!("{pattern}<*>")].map(|it| WildMatch::new(&it));
            finding.kernel.as_ref().is_some_and(|name| patterns.iter().any(|it| it.matches(name)))
        };
        let in_path = |pattern: &String| {
            let pattern = pattern.trim_start_matches("./").trim_matches('/');
            let pattern = WildMatch::new(&format!("*/{pattern}/*"));
            finding.locations.iter().any(|at| pattern.matches(&format!("/{}/", at.file)))
        };
        self.kind.is_none_or(|kind| kind == finding.kind)
            && self.kernel.as_ref().is_none_or(in_kernel)
            && self.path.as_ref().is_none_or(in_path)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::Location;

    #[test]
    fn a_rule_needs_all_of_its_parts_to_match() {
        let mut finding = Finding::new(Kind::DataRace, "a race");
        finding.kernel = Some("ns::scan<float, 4>".into());
        for file in ["/src/third party/cub/scan.cuh", "app.cu"] {
            finding.locations.push(Location::new(file, 1, 0, String::new(), None));
        }
        for (rules, covered) in [
            ("", false),
            ("# *", false),
            ("*", true),
            ("\u{feff}leak\r\n\r\n\tdata-race # why\r\n", true),
            ("leak\rdata-race", true),
            ("uninitialized", false),
            ("* kernel=ns::scan", true),
            ("* kernel=scan", false),
            ("* kernel='*<float, ?>'", true),
            ("* path=app.cu", true),
            ("* path=./app.cu", true),
            ("* path=pp.cu", false),
            ("* path=\"third party/\"", true),
            ("* path=cub/*.cuh", true),
            ("* path=/src", true),
            ("* path=cu", false),
            ("data-race kernel=*scan path=other.cu", false),
        ] {
            assert_eq!(Suppressions::parse(rules).unwrap().covers(&finding), covered, "{rules}");
        }
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (rule, words) in [
            ("datarace", "one of out-of-bounds"),
            ("kernel=k", "start with `*`"),
            ("* file=a.cu", "neither"),
            ("* path = a.cu", "no space around"),
            ("* path=", "no pattern"),
            ("* path=a path=b", "twice"),
            ("* path='a", "quote"),
        ] {
            let message = Suppressions::parse(&format!("leak\r\n\n{rule}")).unwrap_err().0;
            assert!(message.starts_with("line 3 ") && message.contains(words), "{message}");
        }
    }

    proptest! {
        #[test]
        fn what_is_read_can_be_written_and_read_again(
            text in r#"((leak|\*)( (path|kernel)=["']?[a*é#\\ '"]{0,4}["']?){0,2}\r?\n){0,2}"#,
        ) {
            match Suppressions::parse(&text) {
                Ok(rules) => prop_assert_eq!(Suppressions::parse(&rules.to_string()), Ok(rules)),
                Err(error) => prop_assert!(error.0.starts_with("line ")),
            }
        }
    }
}
