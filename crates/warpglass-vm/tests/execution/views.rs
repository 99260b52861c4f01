//! What a kernel is told of its arrays: the gaps of a view, and an index that leaves its axis.

use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;
use warpglass_vm::{Finding, Gpu, Kind, Launch, Severity, Stream, View};

use crate::support::{Collector, HEADER, config, run};

const BYTES: u64 = 4096;

/// Has a thread touch the word at each offset. The view starts at `first`, and the kernel's second argument
/// is at `other`, or null.
fn touch(
    offsets: &[u64],
    writes: bool,
    (first, axes): (u64, &[(u64, i64)]),
    other: Option<u64>,
) -> Vec<Finding> {
    let collector = Collector::default();
    let gpu = Gpu::new(config(0, 1), collector.clone());
    let table: Vec<_> = offsets.iter().map(|&it| it.wrapping_sub(first).to_string()).collect();
    let access = if writes { "st.u32 [a], 1" } else { "ld.u32 t, [a]; st.shared.u32 [sink], t" };
    let ptx = format!(
        "{HEADER} .global .u64 table[] = {{{}}};
         .entry k(.param .u64 view, .param .u64 other) {{
           .reg .u64 a, b; .reg .u32 t; .shared .u32 sink; mov.u32 t, %ctaid.x;
           mov.u64 b, table; mad.wide.u32 b, t, 8, b; ld.global.u64 b, [b];
           ld.param.u64 a, [view]; add.u64 a, a, b;
           {access};
         }}",
        table.join(", ")
    );
    let kernel = gpu.load_module(&ptx).unwrap().kernel("k").unwrap();
    let base = gpu.allocate(BYTES).unwrap();
    gpu.write(base, &[0; BYTES as usize], Stream::DEFAULT).unwrap();
    let arguments = [base + first, other.map_or(0, |it| base + it)].map(u64::to_le_bytes).concat();
    let views = [View::new(0, base + first, 4, axes).unwrap()];
    let launch = Launch::new([offsets.len() as u32, 1, 1], [1; 3]);
    gpu.launch_with_views(&kernel, &launch, &arguments, &views, Stream::DEFAULT).unwrap();
    gpu.synchronize().unwrap();
    std::mem::take(&mut collector.0.lock().unwrap().findings)
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(300))]

    /// The view is a slice of each axis of a cube of 8, perhaps reversed, with its axes in any order.
    #[test]
    fn exactly_the_words_between_a_slice_s_elements_or_just_past_them_are_found(
        slices in vec((0..4u64, 1..4u64, 1..3u64, any::<bool>()), 3), turn in 0..3usize, word in 0..512u64, writes: bool
    ) {
        let (mut first, mut axes, mut elements) = (0, Vec::new(), BTreeSet::from([0]));
        for ((start, length, step, is_reversed), pitch) in slices.into_iter().zip([256, 32, 4]) {
            let places: Vec<_> = (0..length).map(|index| (start + index * step) * pitch).collect();
            elements = elements.iter().flat_map(|base| places.iter().map(move |it| base + it)).collect();
            first += places[if is_reversed { places.len() - 1 } else { 0 }];
            axes.push((length, (step * pitch) as i64 * if is_reversed { -1 } else { 1 }));
        }
        axes.rotate_left(turn);
        let mut offsets = Vec::from_iter(elements.iter().copied());
        prop_assert_eq!(touch(&offsets, writes, (first, &axes), None), []);

        let span = offsets[0]..offsets[offsets.len() - 1];
        let stray = span.start + 4 * word % (span.end - span.start + 8);
        let is_between = span.contains(&stray) && !elements.contains(&stray);
        let severities = |offsets: &[u64], other| -> Vec<_> {
            let found = touch(offsets, writes, (first, &axes), other);
            found.iter().filter(|it| it.kind == Kind::OutOfBounds).map(|it| it.severity).collect()
        };
        let is_past = stray == span.end + 4 && elements.len() > 1 && (writes || axes[2].1 < 0);
        let expect = |severity| Vec::from_iter((is_between || is_past).then_some(severity));
        prop_assert_eq!(severities(&[stray], None), expect(Severity::Error));
        prop_assert_eq!(severities(&[stray], Some(0)), []);
        offsets.push(stray);
        prop_assert_eq!(severities(&offsets, None), expect(if writes && is_between { Severity::Error } else { Severity::Warning }));
    }
}

#[test]
fn windows_that_overlap_leave_no_gaps() {
    assert_eq!(touch(&[0, 8, 16, 24, 32], true, (0, &[(3, 8), (3, 8)]), None), []);
    assert!(View::new(0, 1 << 40, 4, &[(3, i64::MAX), (3, i64::MAX)]).is_none());
    assert!(View::new(0, 1 << 40, 4, &[(0, 4)]).is_none());
}

#[test]
fn a_bad_index_lets_its_lanes_go_on_and_explains_a_fault_at_its_line() {
    let ptx = ".file 1 \"k.py\" .entry k(.param .u64 out) {
          .reg .u64 a, i; .reg .u32 t, bad; .reg .pred p; ld.param.u64 a, [out]; mov.u32 t, %tid.x;
          .loc 1 7 0
          cvt.u64.u32 i, t; setp.ge.u32 p, t, 3; selp.u32 bad, 1, 0, p;
          //$warpglass badindex bad, 1, i, 2, 3;
          mad.wide.u32 a, t, 4, a; st.u32 [a], 1;
        }";
    let [inside, outside] = [5, 8].map(|threads| run(ptx, config(0, 1), [1, threads], 24));
    assert_eq!(inside.words, [1, 1, 1, 1, 1, 0]);
    for (outcome, count, stops) in [(inside, 2, false), (outside, 5, true)] {
        let [finding] = &outcome.findings[..] else { panic!("{:?}", outcome.findings) };
        assert_eq!(
            finding.message,
            "index 3 is out of bounds for axis 1 of an array of shape (2, 3)"
        );
        assert_eq!((finding.locations[0].line, finding.count), (7, count));
        assert_eq!(finding.notes.iter().any(|it| it.contains("past the end")), stops);
    }
}
