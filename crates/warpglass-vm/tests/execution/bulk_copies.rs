//! A bulk copy of any size and place, and then one access near it: that races if and only if it is to a byte
//! of the copy, one of the two writes, and the copy has not been waited for.

use proptest::prelude::*;
use warpglass_vm::Kind;

use crate::support::{config, run_on};

/// The bytes of shared memory, and of each block's part of the buffer.
const REGION: usize = 512;
/// Enough for several host threads to be started.
const BLOCKS: usize = 150;

proptest! {
    #![proptest_config(ProptestConfig::with_cases(300))]

    #[test]
    fn an_access_races_with_just_the_bytes_in_flight(
        [global, shared] in [0..9usize, 0..9], grains in 1..24usize, word in 0..REGION / 4,
        [inwards, waits, in_shared, writes] in any::<[bool; 4]>(), threads in 1..4usize
    ) {
        let (global, shared, bytes, byte) = (16 * global, 16 * shared, 16 * grains, 4 * word);
        let (copy, wait) = match inwards {
            true => (
                format!(
                    "mbarrier.init.shared.b64 [full], 1; mbarrier.arrive.expect_tx.shared.b64 _, [full], {bytes};
                     cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [tile+{shared}], [a+{global}], {bytes}, [full];"
                ),
                "mbarrier.try_wait.parity.shared.b64 p, [full], 0; @!p trap;",
            ),
            false => (
                format!("cp.async.bulk.global.shared::cta.bulk_group [a+{global}], [tile+{shared}], {bytes};"),
                "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;",
            ),
        };
        let place = if in_shared { "tile" } else { "a" };
        let access = match writes {
            true => format!("st.u32 [{place}+{byte}], 0x09090909;"),
            false => format!("ld.u32 v, [{place}+{byte}]; setp.eq.u32 p, v, 1; @p trap;"),
        };
        let ptx = format!(
            ".entry k(.param .u64 out) {{
               .reg .u64 a; .reg .u32 v, s; .reg .pred p; .shared .b64 full; .shared .align 16 .b8 tile[{REGION}];
               ld.param.u64 a, [out]; mov.u32 v, %ctaid.x; mad.wide.u32 a, v, {REGION}, a;
               mov.u32 s, tile; mov.u32 v, %tid.x; mad.lo.u32 s, v, 16, s;
               st.shared.v2.u64 [s], {{-1, -1}}; fence.proxy.async; bar.sync 0;
               setp.ne.u32 p, v, 5; @p exit;
               {copy} {} {access}
             }}",
            if waits { wait } else { "" }
        );
        let outcome = run_on(&ptx, config(0, threads), [BLOCKS as u32, 32], vec![0; REGION * BLOCKS]);

        let start = if in_shared { shared } else { global };
        let races = !waits && (start..start + bytes).contains(&byte) && (writes || in_shared == inwards);
        let found: Vec<_> = outcome.findings.iter().map(|it| (it.kind, it.count)).collect();
        prop_assert_eq!(found, Vec::from_iter(races.then_some((Kind::DataRace, BLOCKS as u64))));
        let expected = (0..REGION).step_by(4).map(|at| match at {
            _ if at == byte && writes && !in_shared => 0x0909_0909,
            _ if !inwards && (global..global + bytes).contains(&at) => u32::MAX,
            _ => 0,
        });
        prop_assert!(outcome.words.into_iter().eq(expected.cycle().take(BLOCKS * REGION / 4)));
    }
}
