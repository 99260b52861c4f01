//! Ties what went wrong in a kernel to the line that launched it.
//!
//! When the kernel is a library's, such as Thrust's, that is the only line which the user can change.

use super::CALLED_FROM;
use crate::module::in_toolkit;
use crate::{Finding, Kind, Location, Site};

pub(crate) fn is_library(locations: &[Location]) -> bool {
    !locations.is_empty() && locations.iter().all(|at| in_toolkit(&at.file))
}

impl Finding {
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
