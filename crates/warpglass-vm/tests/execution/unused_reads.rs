//! One lane's read races with another warp's write, and its value then goes through random operations. The race
//! must be reported if the value reaches a store, and must not be if known conditions keep it from one.

use std::fmt::Write;

use proptest::prelude::*;
use warpglass_vm::Kind;

use crate::support::{config, run};

const REGISTERS: usize = 3;

#[derive(Debug, Clone, Copy)]
enum Step {
    Add { to: usize, from: usize },
    Clear(usize),
    Select { to: usize, from: usize, lanes: u32 },
    Shuffle { to: usize, from: usize, distance: u32 },
    ThroughLocal { to: usize, from: usize },
    ThroughCall { to: usize, from: usize },
    Store(usize),
}

/// What lets the lanes of a mask alone run some steps.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Control {
    Guard,
    Branch,
    /// A branch on a mask that comes from global memory.
    Loaded,
    /// A loop of this many rounds.
    Loop(u32),
    /// A loop whose count comes from shared memory, where a replay cannot see it.
    HiddenLoop(u32),
}

#[derive(Debug, Clone)]
struct Group {
    control: Control,
    lanes: u32,
    steps: Vec<Step>,
}

fn step() -> impl Strategy<Value = Step> {
    (0..9, 0..REGISTERS, 0..REGISTERS, 0..16u32).prop_map(|(kind, to, from, lanes)| match kind {
        0 | 1 => Step::Add { to, from },
        2 => Step::Clear(to),
        3 => Step::Select { to, from, lanes },
        4 => Step::Shuffle { to, from, distance: lanes % 4 },
        5 => Step::ThroughLocal { to, from },
        6 => Step::ThroughCall { to, from },
        _ => Step::Store(from),
    })
}

fn group() -> impl Strategy<Value = Group> {
    let controls = prop_oneof![
        3 => prop::sample::select(&[Control::Guard, Control::Branch, Control::Loaded][..]),
        1 => (1..4u32).prop_map(Control::Loop),
        1 => (1..4u32).prop_map(Control::HiddenLoop),
    ];
    (controls, 1..16u32, prop::collection::vec(step(), 1..4)).prop_map(|(control, lanes, steps)| {
        let shuffles = steps.iter().any(|step| matches!(step, Step::Shuffle { .. }));
        Group { control, lanes: if shuffles { u32::MAX } else { lanes }, steps }
    })
}

impl Step {
    fn ptx(self, guard: &str) -> String {
        match self {
            Self::Add { to, from } => format!("{guard} add.u32 r{to}, r{to}, r{from};"),
            Self::Clear(to) => format!("{guard} mov.u32 r{to}, 0;"),
            Self::Select { to, from, lanes } => format!(
                "and.b32 v, bit, {lanes}; setp.ne.u32 q, v, 0; {guard} selp.u32 r{to}, r{from}, r{to}, q;"
            ),
            Self::Shuffle { to, from, distance } => {
                format!("{guard} shfl.sync.bfly.b32 r{to}, r{from}, {distance}, 31, -1;")
            }
            Self::ThroughLocal { to, from } => {
                format!("{guard} st.local.u32 [own], r{from}; {guard} ld.local.u32 r{to}, [own];")
            }
            Self::ThroughCall { to, from } => {
                format!("{guard} call (r{to}), second, (r{to}, r{from});")
            }
            Self::Store(from) => format!("{guard} st.global.u32 [mine], r{from};"),
        }
    }

    /// Moves on the lanes in which each register has the value, and says whether any stores it.
    fn follow(self, holders: &mut [u32; REGISTERS], active: u32) -> bool {
        let (to, now) = match self {
            Self::Add { to, from } => (to, holders[to] | holders[from]),
            Self::Clear(to) => (to, 0),
            Self::Select { to, from, lanes } => (to, holders[from] & lanes | holders[to] & !lanes),
            Self::Shuffle { to, from, distance } => {
                (to, (0..4).map(|lane| (holders[from] >> (lane ^ distance) & 1) << lane).sum())
            }
            Self::ThroughLocal { to, from } | Self::ThroughCall { to, from } => (to, holders[from]),
            Self::Store(from) => return holders[from] & active != 0,
        };
        holders[to] = holders[to] & !active | now & active;
        false
    }
}

fn ptx(groups: &[Group], reader: u32) -> String {
    let (mut code, mut masks) = (String::new(), Vec::new());
    for (index, Group { control, lanes, steps }) in groups.iter().enumerate() {
        let guard = if *control == Control::Guard { "@p" } else { "" };
        let body: String = steps.iter().map(|step| step.ptx(guard)).collect();
        let test = "and.b32 v, v, bit; setp.ne.u32 p, v, 0;";
        let skip = format!("{test} @!p bra end{index};");
        let repeat =
            format!("top{index}: {body} sub.u32 n, n, 1; setp.ne.u32 p, n, 0; @p bra top{index};");
        let controlled = match control {
            Control::Guard => format!("{test} {body}"),
            Control::Branch => format!("{skip} {body}"),
            Control::Loaded => format!("ld.global.u32 v, [masks+{}]; {skip} {body}", 4 * index),
            Control::Loop(rounds) => format!("{skip} mov.u32 n, {rounds}; {repeat}"),
            Control::HiddenLoop(rounds) => {
                format!(
                    "{skip} st.shared.u32 [count], {rounds}; ld.shared.u32 n, [count]; {repeat}"
                )
            }
        };
        writeln!(code, "mov.u32 v, {lanes}; {controlled} end{index}:").unwrap();
        masks.push(lanes.to_string());
    }
    format!(
        ".global .u32 masks[{}] = {{{}}};
         .func (.reg .u32 result) second(.reg .u32 one, .reg .u32 two) {{ mov.u32 result, two; ret; }}
         .entry k(.param .u64 out) {{
           .reg .u64 o, mine; .reg .u32 t, bit, v, n, count, r<{REGISTERS}>; .reg .pred p, q;
           .local .u32 own; .shared .u32 counts[32];
           ld.param.u64 o, [out]; mov.u32 t, %tid.x; shl.b32 bit, 1, t; mad.wide.u32 mine, t, 4, o;
           mov.u32 count, counts; mad.lo.u32 count, t, 4, count;
           setp.eq.u32 p, t, 32; @p st.global.u32 [o+512], 7; @p exit;
           mov.u32 r0, 0; mov.u32 r1, 0; mov.u32 r2, 0;
           setp.eq.u32 p, t, {reader}; @p ld.global.u32 r0, [o+512];
           {code} exit;
         }}",
        masks.len(),
        masks.join(", ")
    )
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(1500))]

    #[test]
    fn a_read_races_only_if_its_value_is_used(
        groups in prop::collection::vec(group(), 1..6), reader in 0..4u32, seed in 0..4u64
    ) {
        let (mut holders, mut is_used) = ([1 << reader, 0, 0], false);
        for Group { control, lanes, steps } in &groups {
            let rounds = if let Control::Loop(n) | Control::HiddenLoop(n) = control { *n } else { 1 };
            for step in (0..rounds).flat_map(|_| steps) {
                is_used |= step.follow(&mut holders, *lanes);
            }
        }
        let outcome = run(&ptx(&groups, reader), config(seed, 1), [1, 33], 1024);
        let found: Vec<_> = outcome.findings.iter().map(|it| it.kind).collect();
        if is_used {
            prop_assert_eq!(found, [Kind::DataRace]);
        } else if groups.iter().all(|group| !matches!(group.control, Control::HiddenLoop(_))) {
            prop_assert_eq!(found, []);
        }
    }
}

#[test]
fn the_one_lane_that_uses_what_its_whole_warp_has_read_is_named() {
    for (user, seed) in (0..=32).zip((0..4).cycle()) {
        let ptx = format!(
            ".entry k(.param .u64 out) {{
               .reg .u64 o; .reg .u32 t, v; .reg .pred p; ld.param.u64 o, [out]; mov.u32 t, %tid.x;
               setp.eq.u32 p, t, 32; @p st.global.u32 [o], 7; @p exit;
               ld.global.u32 v, [o]; bar.warp.sync -1; setp.eq.u32 p, t, {user}; @p st.global.u32 [o+128], v;
             }}"
        );
        let findings = run(&ptx, config(seed, 1), [1, 33], 256).findings;
        let is_named =
            |it: &_| format!("{it:?}").contains(&format!("read by thread ({user}, 0, 0)"));
        let named: Vec<_> = findings.iter().map(is_named).collect();
        assert_eq!(named, Vec::from_iter((user < 32).then_some(true)), "{findings:?}");
    }
}
