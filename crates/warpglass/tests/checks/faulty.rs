//! Each program in `faulty/` has a fault when `FAULTY` is 1, and is its own silent twin when it is 0.
//! It says what must be reported, apart from the blessed output:
//!
//! | Comment | Meaning |
//! |---|---|
//! | `// expect SEVERITY KIND` | Every finding is of this severity and this kind; either may be `any` |
//! | `// says TEXT` | The report has this text |
//! | `// reported`, after code | A finding points at this line |
//! | `// cured NAME INDEX VALUE` | Once the help has been followed, this `int` of a buffer has this value |
//!
//! If the help names a mechanical fix, that is made. The program must then be silent, and have the results of its
//! twin, or those of its `cured` comments if it has any.

use std::fs;

use warpglass::finding::Finding;

use crate::follow::follow;
use crate::program::{Program, draw, folder, names_in, options};

const FAULTY: [&str; 2] = ["-DFAULTY=1", "-DIF_FAULTY(yes,no)=yes"];
const TWIN: [&str; 2] = ["-DFAULTY=0", "-DIF_FAULTY(yes,no)=no"];

fn compile(name: &str, defines: [&str; 2]) -> Program {
    Program::compile(&format!("faulty/{name}"), &defines)
}

/// The source with the findings' help followed, if that is mechanical.
fn follow_help(program: &Program, findings: &[Finding]) -> Option<String> {
    let lines = |it: &Finding| it.locations.iter().map(|at| at.line as usize).collect();
    let helps = findings.iter().map(|it| Some((it.help.as_deref()?, lines(it))));
    follow(&program.text, &helps.collect::<Option<Vec<_>>>()?)
}

fn assert_cured(text: &str, twin: &Program) {
    println!("with the help followed:\n{text}");
    let file = tempfile::Builder::new().suffix(".cu").tempfile().unwrap();
    fs::write(&file, text.replace("\"../", &format!("\"{}/", folder().display()))).unwrap();
    let cured = Program::compile_file(file.path().into(), &FAULTY);
    let stated: Vec<_> = cured.comments().filter(|words| words[0] == "cured").collect();
    for seed in 0..3 {
        let (findings, results) = cured.results(&options(seed, 1));
        assert!(findings.is_empty(), "the help does not cure it:\n{}", draw(&findings));
        if stated.is_empty() {
            assert_eq!(results, twin.results(&options(seed, 1)).1, "the help leaves it wrong");
        }
        for words in &stated {
            let found = results[words[1]][words[2].parse::<usize>().unwrap()];
            assert_eq!(found.to_string(), words[3], "the help leaves it wrong: {words:?}");
        }
    }
}

fn assert_as_expected(program: &Program, findings: &[Finding]) {
    let report = draw(findings);
    assert!(!findings.is_empty(), "nothing was found");
    assert!(program.text.starts_with("// expect "));
    for words in program.comments() {
        match words[..] {
            ["expect", severity, kind] => {
                for finding in findings {
                    let found = format!("{:?}", finding.severity).to_lowercase();
                    assert!(
                        severity == "any" || severity == found,
                        "not all {severity}:\n{report}"
                    );
                    assert!(
                        kind == "any" || finding.kind.to_string() == kind,
                        "not all {kind}:\n{report}"
                    );
                }
            }
            ["says", ..] => {
                let text = words[1..].join(" ");
                assert!(report.contains(&text), "it does not say {text:?}:\n{report}");
            }
            _ => {}
        }
    }
    let places = || findings.iter().flat_map(|finding| &finding.locations);
    assert!(places().all(|at| program.path.as_os_str() == &*at.file), "another file:\n{report}");
    for (line, _) in (1..).zip(program.text.lines()).filter(|it| it.1.ends_with("// reported")) {
        assert!(places().any(|at| at.line == line), "line {line} is not shown:\n{report}");
    }
}

fn check(name: &str) {
    let (program, twin) = (compile(name, FAULTY), compile(name, TWIN));
    let mut cures = Vec::new();
    for seed in 0..10 {
        println!("with seed {seed}:");
        let findings = twin.run(&options(seed, 4));
        assert!(findings.is_empty(), "the twin is not silent:\n{}", draw(&findings));
        let findings = program.run(&options(seed, 1));
        assert_as_expected(&program, &findings);
        let with_threads = program.run(&options(seed, 4));
        assert_eq!(draw(&findings), draw(&with_threads), "more threads changed the findings");
        if let Some(text) = follow_help(&program, &findings).filter(|it| !cures.contains(it)) {
            assert_cured(&text, &twin);
            cures.push(text);
        }
    }
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        // The snapshot says so, lest a change of wording stop the help from being tried.
        let tried = if cures.is_empty() { "" } else { "\n\nFollowing the help cures it." };
        insta::assert_snapshot!(name, draw(&program.run(&options(0, 1))) + tried);
    });
}

/// `-G` makes a call of each atomic, fence and shuffle.
#[test]
fn unoptimised_intrinsics_are_found_at_their_calls() {
    for name in [
        "plain_write_of_an_atomic",
        "read_after_own_atomic",
        "no_fence_after_the_flag",
        "value_from_an_absent_lane",
    ] {
        let program = Program::compile(&format!("faulty/{name}"), &[FAULTY[0], FAULTY[1], "-G"]);
        assert_as_expected(&program, &program.run(&options(0, 1)));
    }
}

macro_rules! programs {
    ($($name:ident)*) => {
        $(#[test]
        fn $name() {
            check(stringify!($name));
        })*

        #[test]
        fn no_program_is_left_out() {
            assert_eq!(names_in("faulty"), [$(stringify!($name)),*]);
        }
    };
}

programs! {
    acquired_by_another_lane
    arriving_does_not_wait
    async_copy_in_a_later_group
    async_copy_of_another_thread
    async_copy_read_before_its_wait
    barrier_between_blocks
    barrier_in_an_uneven_loop
    barrier_missing_in_a_call
    barrier_on_each_side
    barrier_skipped_by_live_threads
    barrier_switched_off
    barrier_through_different_calls
    bit_fields_of_one_byte
    block_fence_across_blocks
    block_scope_across_blocks
    bulk_copy_of_an_odd_size
    bulk_copy_past_the_end
    bulk_copy_read_before_its_wait
    bulk_copy_source_overwritten
    bulk_store_reused_too_soon
    bulk_store_without_a_proxy_fence
    clamped_read_that_is_used
    compare_and_swap_that_is_not_retried
    different_values
    distant_blocks
    every_block_and_its_neighbour
    fence_of_another_thread
    fence_of_the_wrong_direction
    fence_switched_off
    half_a_warp_synchronised
    index_that_wraps
    lanes_of_one_store
    lanes_of_one_warp
    lock_without_fences
    locks_in_opposite_orders
    lost_update
    malloc_freed_by_every_thread
    malloc_freed_while_in_use
    malloc_one_short
    malloc_used_after_free
    mask_of_31
    matrix_in_part_of_a_warp
    matrix_past_the_edge
    matrix_with_an_odd_stride
    matrix_without_a_barrier
    mbarrier_expects_elements
    mbarrier_misused
    mbarrier_short_of_an_arrival
    mbarrier_written_after_arriving
    named_barrier_of_another_team
    named_barriers_crossed
    no_fence_after_the_flag
    no_fence_before_the_flag
    one_byte_in_common
    one_past_ten_floats
    one_scope_too_narrow
    one_word_of_a_vector
    overwritten_in_the_next_round
    plain_read_of_an_atomic
    plain_write_of_an_atomic
    race_in_inlined_calls
    read_after_own_atomic
    read_before_the_barrier
    read_by_every_warp
    read_only_load_behind_a_barrier
    read_under_a_condition
    relaxed_instead_of_acquire
    release_ended_by_a_store
    restrict_in_place
    returned_local_array
    rounds_without_barriers
    shuffle_as_a_barrier
    storage_reused_inside_cub
    two_dynamic_arrays
    two_dynamic_arrays_of_two_widths
    two_locks_for_one_datum
    uninitialized_accumulator
    uninitialized_byte
    uninitialized_from_an_earlier_block
    uninitialized_from_malloc
    uninitialized_global
    uninitialized_local
    uninitialized_shared
    uninitialized_target_of_an_atomic
    uninitialized_through_bulk_copies
    uninitialized_through_copies
    uninitialized_variable
    uninitialized_variable_of_spare_lanes
    updates_without_atomics
    value_from_an_absent_lane
    value_from_an_unnamed_lane
    volatile_bytes_copied_in_a_loop
    volatile_data_behind_a_lock
    volatile_read_in_a_counted_loop
    volatile_read_that_does_not_poll
    warp_barrier_outside_its_mask
    wide_store_into_one_int
    written_after_the_fence
    written_by_the_other_half
}
