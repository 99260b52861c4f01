//! Draws a finding.

use std::fmt;

use super::Finding;

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "error[{}]: {}", self.kind, self.message)?;
        for location in &self.locations {
            write!(f, "\n --> {}:{}: {}", location.file, location.line, location.label)?;
        }
        for note in &self.notes {
            write!(f, "\n  = {note}")?;
        }
        self.help.iter().try_for_each(|help| write!(f, "\n  = help: {help}"))
    }
}
