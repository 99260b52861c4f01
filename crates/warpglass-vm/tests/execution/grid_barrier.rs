//! The device runtime's barrier for the grid, which Numba calls and leaves undefined.

use warpglass_vm::{Kind, Launch, is_built_in};

use crate::support::{Outcome, config, run_launch};

const SYNC: &str = "call (status), cudaCGSynchronize, (handle, 0);";

/// Three times over, each thread takes the word of the thread at the other end of the grid, and adds one.
fn exchange(second_sync: &str, seed: u64, cooperative: bool) -> Outcome {
    let ptx = format!(
        ".extern .func (.param .b64 r) cudaCGGetIntrinsicHandle(.param .b32 scope);
         .extern .func (.param .b32 r) cudaCGSynchronize(.param .b64 handle, .param .b32 flags);
         .extern .func (.param .b32 r) cudaCGGetSize(.param .b64 a, .param .b64 b, .param .b64 handle);
         .extern .func (.param .b32 r) cudaCGGetRank(.param .b64 a, .param .b64 b, .param .b64 handle);
         .entry k(.param .u64 out) {{
           .reg .b64 handle, a, b, own, other; .reg .b32 status, size, rank, round, word; .reg .pred p;
           .local .b32 answer, grids; cvta.local.u64 a, answer; cvta.local.u64 b, grids;
           call (handle), cudaCGGetIntrinsicHandle, (1);
           call (status), cudaCGGetSize, (a, b, handle); ld.u32 size, [a];
           call (status), cudaCGGetRank, (a, b, handle); ld.u32 rank, [a];
           ld.param.u64 a, [out]; mad.wide.u32 own, rank, 4, a;
           sub.u32 word, size, rank; mad.wide.u32 other, word, 4, a;
           mov.u32 word, rank; mov.u32 round, 0;
           again: {SYNC} st.u32 [own], word; {second_sync} ld.u32 word, [other+-4];
           add.u32 word, word, 1; add.u32 round, round, 1; setp.lt.u32 p, round, 3; @p bra again;
           {SYNC} st.u32 [own], word;
         }}"
    );
    let mut launch = Launch::new([3, 2, 1], [10, 2, 2]);
    launch.cooperative = cooperative;
    run_launch(&ptx, config(seed, 2), &launch, vec![0; 4 * 240])
}

fn kinds(outcome: Outcome) -> Vec<Kind> {
    outcome.findings.iter().map(|finding| finding.kind).collect()
}

#[test]
fn it_orders_every_thread() {
    assert!(is_built_in("cudaCGSynchronize") && !is_built_in("cudaLaunchDevice"));
    for seed in 0..5 {
        let words = (0..240).rev().map(|rank| rank + 3).collect();
        assert_eq!(exchange(SYNC, seed, true), Outcome { words, ..Outcome::default() });
        assert_eq!(kinds(exchange("", seed, true)), [Kind::DataRace]);
    }
}

#[test]
fn it_needs_a_cooperative_launch() {
    assert_eq!(kinds(exchange(SYNC, 0, false)), [Kind::ApiMisuse]);
}

#[test]
fn a_block_that_leaves_early_is_a_deadlock() {
    let leaving = format!("setp.lt.u32 p, rank, 40; @p exit; {SYNC}");
    assert_eq!(kinds(exchange(&leaving, 0, true)), [Kind::Deadlock]);
}
