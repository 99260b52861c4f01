//! The programs in `correct/` assert their own results, and must get no finding of any severity.

use crate::program::{Program, draw, names_in, options};

fn is_silent(name: &str, compiler_options: &[&str]) {
    let program = Program::compile(&format!("correct/{name}"), compiler_options);
    assert!(program.ptx.contains("__assertfail"), "it does not check its results");
    for (seed, threads) in (0..10).zip([1, 4].into_iter().cycle()) {
        let findings = program.run(&options(seed, threads));
        assert!(findings.is_empty(), "with seed {seed}:\n{}", draw(&findings));
    }
}

macro_rules! programs {
    (optimised: $($optimised:ident)*; also_unoptimised: $($both:ident)*;) => {
        $(#[test]
        fn $optimised() {
            is_silent(stringify!($optimised), &[]);
        })*

        $(#[test]
        fn $both() {
            is_silent(stringify!($both), &[]);
        })*

        /// With `-G`, variables live in local memory and addresses are generic.
        mod unoptimised {
            $(#[test]
            fn $both() {
                super::is_silent(stringify!($both), &["-G"]);
            })*
        }

        pub const PROGRAMS: &[&str] = &[$(stringify!($optimised),)* $(stringify!($both),)*];
    };
}

programs! {
    optimised: cub_blocks cub_scan cub_select cub_sort;
    also_unoptimised: acquire_release async_copies between_blocks bit_fields bulk_copies
        compare_and_swap cub_reduce dynamic_arrays groups
        hash_set kernel_heap last_block locks matrices mbarriers named_barriers neighbours padded_structs read_only_loads same_value shuffles
        speculated_loads tiles unset_values unused_reads warp_steps;
}

#[test]
fn no_program_is_left_out() {
    let mut listed = PROGRAMS.to_vec();
    listed.sort_unstable();
    assert_eq!(names_in("correct"), listed);
}
