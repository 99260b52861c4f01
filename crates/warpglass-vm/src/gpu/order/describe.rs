//! Puts stream races into words.

use std::ops::Range;

use super::watch::{Breach, Watch};
use super::{Actor, Deed, Side};
use crate::finding::is_library;
use crate::{Allocation, Finding, Kind, Location, Site};

impl Deed {
    /// As in "is written" and "may be writing".
    fn participles(self) -> (&'static str, &'static str) {
        match self {
            Self::Read | Self::StrongRead => ("read", "reading"),
            Self::Write | Self::StrongWrite => ("written", "writing"),
            Self::Allocate => ("allocated", "allocating"),
            Self::Free => ("freed", "freeing"),
        }
    }
}

impl Side {
    fn kernel(&self) -> Option<String> {
        match &self.work.actor {
            Actor::Kernel(kernel, _) => Some(kernel.display_name()),
            Actor::Call(..) => None,
        }
    }

    fn show(&self, finding: &mut Finding) {
        let (done, stream) = (self.deed.participles().0, self.work.stream);
        let label = match (&self.work.actor, self.deed) {
            (_, Deed::Allocate | Deed::Free) => format!("{done} on {stream}"),
            (Actor::Call(noun, _), _) => format!("{done} by {noun} on {stream}"),
            (Actor::Kernel(kernel, _), _) => {
                format!("{done} by `{}` on {stream}", kernel.display_name())
            }
        };
        let locations = match &self.work.actor {
            Actor::Kernel(kernel, site) => {
                let inside = kernel.locate(self.op, &label);
                let launch = is_library(&inside).then(|| site.locate(&label));
                launch.filter(|lines| !lines.is_empty()).unwrap_or(inside)
            }
            Actor::Call(_, site) => site.locate(&label),
        };
        add(finding, locations, label);
    }
}

/// A side with no line is told in a note.
fn add(finding: &mut Finding, locations: Vec<Location>, label: String) {
    if locations.is_empty() {
        finding.notes.push(label);
    }
    finding.locations.extend(locations);
}

fn extent(allocation: &Allocation, bytes: &Range<u64>) -> String {
    let [start, end] = [bytes.start, bytes.end].map(|address| address - allocation.address);
    format!("bytes {start}..{end} of its {}", allocation.bytes)
}

pub(super) fn race(later: &Side, earlier: &Side, at: &Allocation, bytes: &Range<u64>) -> Finding {
    let (own, other) = (later.work.stream, earlier.work.stream);
    let (done, doing) = (later.deed.participles().0, earlier.deed.participles().1);
    let name = at.object().name;
    let message = format!("{name} is {done} on {own} while {other} may still be {doing} it");
    let mut finding = Finding::new(Kind::StreamRace, message);
    finding.kernel = later.kernel().or_else(|| earlier.kernel());
    later.show(&mut finding);
    earlier.show(&mut finding);
    let mut help = match (own.graph(), other.graph()) {
        (None, None) => format!(
            "nothing orders the two; record an event on {other} after its part, and have {own} \
             wait for that event"
        ),
        (first, second) if first == second => "no path of edges joins the two nodes; add a \
             dependency between them, or in a capture have one stream wait for the other's event"
            .to_owned(),
        _ => "nothing orders the two; record an event after the earlier, and have the stream that \
              submits the later wait for it"
            .to_owned(),
    };
    if own.is_legacy() || other.is_legacy() {
        help += " (a non-blocking stream does not take turns with the default stream)";
    }
    finding.with_note(format!("both touch {}", extent(at, bytes))).with_help(help)
}

pub(super) fn breach(watch: &Watch, breach: &Breach, site: Site) -> Finding {
    let Watch { side, allocation, bytes, .. } = watch;
    let (stream, doing) = (side.work.stream, side.deed.participles().1);
    let (does, label) = match breach {
        Breach::Changed => ("changes", "changed by the host after that call".to_owned()),
        Breach::Touched { address, .. } => {
            ("uses", format!("used by the host, at offset {}", address - allocation.address))
        }
    };
    let name = allocation.object().name;
    let message = format!("the host {does} {name} while {stream} may still be {doing} it");
    let mut finding = Finding::new(Kind::StreamRace, message);
    let locations = site.locate(&label);
    if locations.is_empty() {
        side.show(&mut finding);
    }
    let has_line = !locations.is_empty();
    add(&mut finding, locations, label);
    if has_line {
        side.show(&mut finding);
    }
    let awaited = match stream.graph() {
        Some(_) => "the stream that launched the graph".to_owned(),
        None => stream.to_string(),
    };
    finding.kernel = side.kernel();
    let (covers, work) = match finding.kernel {
        Some(_) => ("the kernel writes", "a launch"),
        None => ("the copy covers", "an asynchronous copy"),
    };
    finding.with_note(format!("{covers} {}", extent(allocation, bytes))).with_help(format!(
        "{work} returns before it is done; first synchronise {awaited}, or an event recorded after it"
    ))
}
