//! Finds accesses that fall between the elements of a view that was passed to a kernel, or run off its end.
//!
//! It reads the launch's footprint once that has ended, so the kernel itself runs no slower. Addresses do not
//! say which argument they came from. So a byte is allowed if it is in any of the launch's views, and all of
//! an allocation is if the launch has a bare pointer into it.

use std::collections::BTreeMap;

use warpglass_report::{Diagnostic, Finding, Role, Severity, Site};

use crate::memory::{AccessMode, Detail, Footprint, Heap, Region, TouchedRange};
use crate::view::{View, tuple};
use crate::{Kernel, Kind};

/// The views of one launch.
pub(crate) struct ViewCheck {
    views: Vec<View>,
    /// The indices of those that are part of an allocation whose other bytes are out of bounds.
    checked: Vec<usize>,
}

impl ViewCheck {
    pub fn new(views: &[View], arguments: &[u8], heap: &Heap) -> Self {
        let allocation = |address| heap.region(address).map(|region| region.address);
        let is_checked = |view: &View| {
            let words = arguments.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
            let pointers = words.filter(|&word| allocation(word) == allocation(view.address));
            pointers.count()
                <= views
                    .iter()
                    .filter(|it| allocation(it.address) == allocation(view.address))
                    .count()
        };
        // One element stands for a pointer, as in `a[i]`.
        let is_part = |view: &View| {
            let is_whole =
                |it: Region| view.span == (it.address..it.address + it.bytes) && !view.has_gaps();
            view.shape.iter().any(|&length| length > 1)
                && !heap.region(view.address).is_none_or(is_whole)
        };
        let checked = (0..views.len()).filter(|&it| is_part(&views[it]) && is_checked(&views[it]));
        Self { views: views.to_vec(), checked: checked.collect() }
    }

    /// One finding for each line that reaches into a gap.
    pub fn findings(&self, kernel: &Kernel, footprint: &mut dyn Footprint) -> Vec<Finding> {
        if self.checked.is_empty() {
            return Vec::new();
        }
        let (footprint, mut found) = (&footprint.ranges(Detail::Exact)[..], Vec::new());
        for view in self.checked.iter().map(|&index| &self.views[index]) {
            // The lowest such byte of each operation.
            let mut strays = BTreeMap::new();
            for touched in footprint {
                if let Some(address) = self.first_gap(view, touched) {
                    strays.entry(touched.op).or_insert((touched.mode, address));
                }
            }
            let is_halo = !strays.is_empty() && is_all_touched(view, footprint);
            found.extend(strays.into_iter().map(|(op, (mode, address))| {
                let mut frames = kernel.frames(op);
                frames.extend(Site::current().frames().into_iter().take(1));
                let finding = diagnose(view, mode, address, is_halo);
                let label = format!("{} here", mode.participle());
                Diagnostic { kernel: Some(kernel.display_name()), ..finding }.with_side(
                    Role::Fault,
                    label,
                    frames,
                )
            }));
        }
        Diagnostic::merge(found).into_iter().map(Finding::from).collect()
    }

    /// The first byte of a range that is in no view's elements, but within the span of `view` or just past it.
    fn first_gap(&self, view: &View, touched: &TouchedRange) -> Option<u64> {
        let mut next = touched.bytes.start.max(view.span.start);
        // A stencil reads past the end of a slice on purpose, but not past the first element of a reversed one.
        let is_reversed = view.strides.last().is_some_and(|&stride| stride < 0);
        let end = view.span.end + u64::from(touched.mode != AccessMode::Read || is_reversed);
        while next < touched.bytes.end.min(end) {
            match self.views.iter().filter_map(|it| it.end_of_run(next)).max() {
                Some(end) => next = end,
                None => return Some(next),
            }
        }
        None
    }
}

/// `footprint` is in order of its starts.
fn is_all_touched(view: &View, footprint: &[TouchedRange]) -> bool {
    let (mut ranges, mut reached) = (footprint.iter().map(|it| &it.bytes).peekable(), 0);
    view.runs().all(|run| {
        while let Some(range) = ranges.next_if(|range| range.start <= reached.max(run.start)) {
            reached = reached.max(range.end);
        }
        reached >= run.end
    })
}

/// A kernel that reaches every element knows the strides. It may read their neighbours on purpose, as a stencil
/// over the inside of a grid does, so with `is_halo` a read is a warning, as is a write past the end.
fn diagnose(view: &View, mode: AccessMode, address: u64, is_halo: bool) -> Diagnostic {
    let is_past = address >= view.span.end;
    let message = format!(
        "{} {} of the view in argument {}",
        mode.noun(),
        if is_past { "past the end" } else { "between the elements" },
        view.argument + 1
    );
    let note = format!(
        "the view has shape {} and strides {} in bytes; the access is at offset {} from its first element",
        tuple(&view.shape),
        tuple(&view.strides),
        address.wrapping_sub(view.address) as i64
    );
    let help = match is_halo {
        true => {
            "guard the index with the view's shape; to reach its neighbours on purpose, pass the whole array and an offset"
        }
        false => {
            "a kernel gets only a view's address: pass a copy from `ascontiguousarray`, and assign it back if it is written; or pass the strides too, in elements, and index with them"
        }
    };
    let severity = if is_halo && (is_past || mode == AccessMode::Read) {
        Severity::Warning
    } else {
        Severity::Error
    };
    Diagnostic { severity, ..Diagnostic::new(Kind::OutOfBounds, message) }
        .with_note(note)
        .with_help(help)
}
