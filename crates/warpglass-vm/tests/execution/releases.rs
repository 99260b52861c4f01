//! A flag is handed along a random chain of blocks. The first one's write comes before the last one's read if and
//! only if the PTX memory model says so.

use proptest::prelude::*;
use warpglass_vm::Kind;

use crate::support::{config, run};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fence {
    None,
    Acquire,
    Release,
    Both,
}

/// One block waits for its turn, makes two fences, and sets the flag for the next.
#[derive(Debug, Clone, Copy)]
struct Link {
    load_acquires: bool,
    fences: [Fence; 2],
    exchanges: bool,
    write_releases: bool,
}

impl Fence {
    fn acquires(self) -> bool {
        matches!(self, Self::Acquire | Self::Both)
    }

    fn releases(self) -> bool {
        matches!(self, Self::Release | Self::Both)
    }

    fn ptx(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Acquire => "fence.acquire.gpu;",
            Self::Release => "fence.release.gpu;",
            Self::Both => "fence.acq_rel.gpu;",
        }
    }
}

impl Link {
    /// Whether it releases what it has acquired, or with `is_first` what it has written.
    fn passes_on(&self, is_first: bool) -> bool {
        let [first, second] = self.fences;
        let by_first = is_first || self.load_acquires || first.acquires();
        let by_second = by_first || second.acquires();
        (by_first && first.releases()) || (by_second && (second.releases() || self.write_releases))
    }

    fn ptx(&self, block: usize, [before, after]: [&str; 2]) -> String {
        let load = if self.load_acquires { "acquire" } else { "relaxed" };
        let order = if self.write_releases { "release" } else { "relaxed" };
        let write = match self.exchanges {
            true => format!("atom.{order}.gpu.exch.b32 v, [o], {};", block + 1),
            false => format!("st.{order}.gpu.u32 [o], {};", block + 1),
        };
        let fences = self.fences.map(Fence::ptx).concat();
        format!(
            "setp.ne.u32 p, b, {block}; @p bra after{block};
             wait{block}: ld.{load}.gpu.u32 v, [o]; setp.ne.u32 p, v, {block}; @p bra wait{block};
             {before} {fences} {write} {after} after{block}:"
        )
    }
}

fn link() -> impl Strategy<Value = Link> {
    let fence =
        || prop::sample::select(&[Fence::None, Fence::Acquire, Fence::Release, Fence::Both][..]);
    (any::<[bool; 3]>(), [fence(), fence()]).prop_map(
        |([load_acquires, exchanges, write_releases], fences)| Link {
            load_acquires,
            fences,
            exchanges,
            write_releases,
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(600))]

    #[test]
    fn a_release_lasts_through_atomics_and_fences_of_the_right_directions(
        links in prop::collection::vec(link(), 2..5), seed in 0..3u64
    ) {
        let last = links.len() - 1;
        let code = |(block, link): (usize, &Link)| {
            let write = if block == 0 { "st.u32 [o+128], 42;" } else { "" };
            let read = if block == last { "ld.u32 v, [o+128]; st.u32 [o+256], v;" } else { "" };
            link.ptx(block, [write, read])
        };
        let ptx = format!(
            ".entry k(.param .u64 out) {{
               .reg .u64 o; .reg .u32 b, v; .reg .pred p; ld.param.u64 o, [out]; mov.u32 b, %ctaid.x; {} exit;
             }}",
            links.iter().enumerate().map(code).collect::<String>()
        );
        let is_ordered = links[0].passes_on(true)
            && links[1..last].iter().all(|link| link.exchanges || link.passes_on(false))
            && (links[last].load_acquires || links[last].fences.iter().any(|fence| fence.acquires()));
        let outcome = run(&ptx, config(seed, 1), [links.len() as u32, 1], 512);
        prop_assert_eq!(outcome.words[64], 42);
        let found: Vec<_> = outcome.findings.iter().map(|it| it.kind).collect();
        prop_assert_eq!(found, Vec::from_iter((!is_ordered).then_some(Kind::DataRace)));
    }
}
