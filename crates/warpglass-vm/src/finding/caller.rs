//! Ties a finding to the line of the host's program that led to it.

use super::CALLED_FROM;
use crate::module::in_toolkit;
use crate::{Finding, Kind, Location, Site};

/// The label of a call that the device refused.
pub(super) const REFUSED: &str = "in this call";

pub(crate) fn is_library(locations: &[Location]) -> bool {
    !locations.is_empty() && locations.iter().all(|at| in_toolkit(&at.file))
}

impl Finding {
    /// Puts a finding that has no line at that of the host's call, which `site` is asked for.
    pub fn name_call(&mut self, site: impl FnOnce() -> Site) {
        if self.locations.is_empty() {
            self.locations = site().locate(REFUSED);
        }
    }

    /// When the kernel is a library's, such as Thrust's, its launch is the only line that the user
    /// can change.
    pub(crate) fn name_launch(&mut self, site: Site) {
        let launch = site.locate("in a kernel that this call launched").into_iter().next();
        let (Site::Traced(_), Some(launch)) = (site, launch) else { return };
        let sides: Vec<_> = self.locations.chunk_by(|_, next| next.label == CALLED_FROM).collect();
        if self.kind == Kind::DataRace && sides.iter().any(|side| is_library(side)) {
            self.help = Some(
                "the library works on many elements at once, in no order: an output must not \
                 overlap another element's input, and what they share needs atomics"
                    .into(),
            );
        }
        // How one of the library's functions came to call another helps nobody.
        let cut =
            |side: &[Location]| side[..if is_library(side) { 1 } else { side.len() }].to_vec();
        self.locations = sides.into_iter().flat_map(cut).collect();
        match is_library(&self.locations) {
            true => self.locations.insert(0, launch),
            false => self.notes.extend(site.origin(0).map(|at| format!("launched {at}"))),
        }
    }
}
