//! Every device algorithm of Thrust and CUB, on several tiles: right results, and no finding.
//!
//! `-DSWEEP_ELEMENT=double` or `short` gives the programs other tunings and loads.

use crate::support::{fixture, run};

macro_rules! programs {
    ($($name:ident: $has_habits:literal,)*) => {$(
        #[test]
        fn $name() {
            let source = fixture(concat!("cccl/", stringify!($name), ".cu"));
            let outcome = run([source, "-arch=compute_90".into()]);
            assert_eq!(outcome.assert_only_habits("right\n"), $has_habits);
        }
    )*};
}

programs! {
    cub_copy: false,
    cub_histogram: false,
    cub_merge: false,
    cub_radix_sort: false,
    cub_reduce: true,
    cub_scan: false,
    cub_segmented_sort: false,
    cub_select: true,
    thrust_reduce: false,
    thrust_scan: false,
    thrust_select: true,
    thrust_sets: true,
    thrust_sort: false,
    thrust_transform: false,
}
