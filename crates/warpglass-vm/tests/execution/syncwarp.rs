//! Random `__syncwarp`s of parts of a warp: a write comes before a read if and only if a chain of them leads
//! from the one lane to the other.

use proptest::prelude::*;
use warpglass_vm::Kind;

use crate::support::{config, run};

/// Mostly of few lanes, so that chains are needed and masks come again.
fn member_mask() -> impl Strategy<Value = u32> {
    prop_oneof![12 => (0..6u32, 0..6u32).prop_map(|(a, b)| 1 << a | 1 << b), 4 => 1..64u32, 1 => Just(u32::MAX)]
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(1500))]

    #[test]
    fn order_passes_along_chains_of_syncwarps(
        before in prop::collection::vec(member_mask(), 0..3), between in prop::collection::vec(member_mask(), 0..7),
        [writer, reader] in [0..6u32, 0..6], through_mbarrier: bool
    ) {
        let within = |mask: u32, code: &str| format!("and.b32 v, bit, {mask}; setp.ne.u32 p, v, 0; @p {code};");
        let sync = |masks: &[u32]| -> String {
            masks.iter().map(|&mask| within(mask, &format!("bar.warp.sync {mask}"))).collect()
        };
        let read = match through_mbarrier {
            // The reader only passes on what it knows, to the other warp.
            true => within(1 << reader, "mbarrier.arrive.shared.b64 _, [met]"),
            false => within(1 << reader, "ld.shared.u32 v, [word]; @p st.shared.u32 [kept], v"),
        };
        let ptx = format!(
            ".entry k(.param .u64 out) {{
               .reg .u32 t, bit, v; .reg .pred p; .shared .u32 word, kept; .shared .b64 met;
               mov.u32 t, %tid.x; shl.b32 bit, 1, t; {} bar.sync 0;
               setp.eq.u32 p, t, 32; @p bra other;
               {} {} {} {read} exit;
               other: setp.eq.u32 p, {}, 0; @p exit;
               again: mbarrier.try_wait.parity.shared.b64 p, [met], 0; @!p bra again; ld.shared.u32 v, [word];
               st.shared.u32 [kept], v;
             }}",
            within(1, "mbarrier.init.shared.b64 [met], 1"),
            sync(&before),
            within(1 << writer, "st.shared.u32 [word], 1"),
            sync(&between),
            u32::from(through_mbarrier),
        );
        let told = between.iter().fold(1 << writer, |told, &mask| if told & mask == 0 { told } else { told | mask });
        let found: Vec<_> = run(&ptx, config(0, 1), [1, 33], 4).findings.iter().map(|it| it.kind).collect();
        prop_assert_eq!(found, Vec::from_iter((told >> reader & 1 == 0).then_some(Kind::DataRace)));
    }
}
