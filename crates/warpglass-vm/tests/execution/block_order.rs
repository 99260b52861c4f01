//! Blocks that start in any order.

use proptest::prelude::*;
use warpglass_vm::{BlockOrder, Kind};

use crate::support::{Outcome, config, run};

/// Each block waits for the word that the one before it sets, and sets the next to one more.
/// `place` puts its place in the chain in `b`.
fn chain(place: &str, blocks: u32, seed: u64, order: BlockOrder) -> Outcome {
    let ptx = format!(
        ".entry k(.param .u64 out) {{
           .reg .u64 a; .reg .u32 b, v; .reg .pred p;
           ld.param.u64 a, [out]; {place}
           mad.wide.u32 a, b, 4, a;
           wait: ld.acquire.gpu.u32 v, [a+4]; setp.ne.u32 p, v, b; @p bra wait;
           add.u32 v, v, 1; st.release.gpu.u32 [a+8], v;
         }}"
    );
    let mut config = config(seed, 1);
    config.block_order = order;
    run(&ptx, config, [blocks, 1], 4 * (blocks as usize + 2))
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(50))]

    #[test]
    fn a_chain_by_index_needs_ascending_order_and_one_by_ticket_does_not(
        blocks in 30..200u32, seed in 0..20u64
    ) {
        let (by_index, by_ticket) = ("mov.u32 b, %ctaid.x;", "atom.add.u32 b, [a], 1;");
        for (place, order) in [(by_index, BlockOrder::Ascending), (by_ticket, BlockOrder::Any)] {
            let outcome = chain(place, blocks, seed, order);
            prop_assert_eq!(outcome.findings, []);
            prop_assert!(outcome.words[1..].iter().copied().eq(0..=blocks));
        }
        prop_assert_eq!(chain(by_index, blocks, seed, BlockOrder::Any).findings[0].kind, Kind::Deadlock);
    }

    #[test]
    fn every_block_runs_once(blocks in 1..300u32, seed: u64) {
        let ptx = ".entry k(.param .u64 out) {
              .reg .u64 a; .reg .u32 b; ld.param.u64 a, [out]; mov.u32 b, %ctaid.x;
              mad.wide.u32 a, b, 4, a; atom.add.u32 b, [a], 1;
            }";
        let mut config = config(seed, 1);
        config.block_order = BlockOrder::Any;
        prop_assert_eq!(run(ptx, config, [blocks, 1], 4 * blocks as usize).words, vec![1; blocks as usize]);
    }
}
