//! Random jumps, guards and calls, against the same steps in Rust.

use std::fmt::Write;

use proptest::prelude::*;
use warpglass_vm::Config;

use crate::support::run;

const REGISTERS: usize = 12;
const FUEL: u32 = 40;

/// One step of a random program over `r0` to `r11`, which start undefined but for the first two.
#[derive(Debug, Clone)]
enum Step {
    Copy(usize, usize),
    Set(usize, u32),
    Mix(usize, usize, usize),
    /// An addition where a bit of a register is set.
    AddIf(usize, usize, usize),
    /// A jump to any step, where a bit of a register is set and fuel is left.
    Jump(usize, usize),
    Call(usize, usize),
}

fn step() -> impl Strategy<Value = Step> {
    let r = || 0..REGISTERS;
    prop_oneof![
        (r(), r()).prop_map(|(d, a)| Step::Copy(d, a)),
        (r(), 0..9u32).prop_map(|(d, value)| Step::Set(d, value)),
        (r(), r(), r()).prop_map(|(d, a, b)| Step::Mix(d, a, b)),
        (r(), 0..3usize, r()).prop_map(|(d, a, b)| Step::Mix(d, a, b)),
        (r(), r(), r()).prop_map(|(d, a, test)| Step::AddIf(d, a, test)),
        (0..64usize, 0..4usize).prop_map(|(target, test)| Step::Jump(target, test)),
        (r(), r()).prop_map(|(d, a)| Step::Call(d, a)),
    ]
}

fn as_ptx(steps: &[Step]) -> String {
    let mut code = String::new();
    for (index, step) in steps.iter().enumerate() {
        let test = |register| format!("and.b32 t, r{register}, 4; setp.ne.u32 p, t, 0;");
        let text = match *step {
            Step::Copy(d, a) => format!("mov.u32 r{d}, r{a};"),
            Step::Set(d, value) => format!("mov.u32 r{d}, {value};"),
            Step::Mix(d, a, b) => format!("mad.lo.u32 r{d}, r{a}, 5, r{b};"),
            Step::AddIf(d, a, bit) => format!("{} @p add.u32 r{d}, r{a}, 3;", test(bit)),
            Step::Jump(target, bit) => {
                format!(
                    "{} setp.lt.and.u32 p, used, {FUEL}, p; @p add.u32 used, used, 1; @p bra L{};",
                    test(bit),
                    target % steps.len()
                )
            }
            Step::Call(d, a) => format!("and.b32 t, r{a}, 7; call (r{d}), triangle, (t);"),
        };
        writeln!(code, "L{index}: {text}").unwrap();
    }
    let stores: String =
        (0..REGISTERS).step_by(2).map(|r| format!("st.u32 [a+{}], r{r};", 2 * r)).collect();
    format!(
        ".func (.reg .u32 sum) triangle(.reg .u32 n) {{
           .reg .pred p; .reg .u32 less; mov.u32 sum, 0; setp.eq.u32 p, n, 0; @p ret;
           sub.u32 less, n, 1; call (sum), triangle, (less); add.u32 sum, sum, n;
         }}
         .entry k(.param .u64 out) {{
           .reg .u32 r<{REGISTERS}>, t, used; .reg .pred p; .reg .u64 a;
           mov.u32 r0, %tid.x; mul.lo.u32 r1, r0, 7; mov.u32 used, 0;
           {code} activemask.b32 t; ld.param.u64 a, [out]; mov.u32 used, %tid.x; mad.wide.u32 a, used, 28, a;
           mov.u32 used, %ctaid.x; mad.wide.u32 a, used, 1120, a;
           {stores} st.u32 [a+24], t;
         }}"
    )
}

fn by_hand(steps: &[Step], thread: u32) -> impl Iterator<Item = u32> {
    let (mut r, mut next, mut used) = ([0u32; REGISTERS], 0, 0);
    (r[0], r[1]) = (thread, 7 * thread);
    while let Some(step) = steps.get(next) {
        next += 1;
        match *step {
            Step::Copy(d, a) => r[d] = r[a],
            Step::Set(d, value) => r[d] = value,
            Step::Mix(d, a, b) => r[d] = r[a].wrapping_mul(5).wrapping_add(r[b]),
            Step::AddIf(d, a, bit) if r[bit] & 4 != 0 => r[d] = r[a].wrapping_add(3),
            Step::Jump(target, bit) if r[bit] & 4 != 0 && used < FUEL => {
                (next, used) = (target % steps.len(), used + 1)
            }
            Step::Call(d, a) => r[d] = (0..=r[a] & 7).sum(),
            _ => {}
        }
    }
    // Whatever the paths, the lanes are together again at the end.
    r.into_iter().step_by(2).chain([if thread < 32 { u32::MAX } else { 0xff }])
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(2000))]

    #[test]
    fn any_control_flow_gives_each_thread_its_own_result(steps in prop::collection::vec(step(), 1..40)) {
        // The second block starts from what the first has left in the registers.
        let expected: Vec<u32> = (0..80).flat_map(|thread| by_hand(&steps, thread % 40)).collect();
        prop_assert_eq!(run(&as_ptx(&steps), Config::default(), [2, 40], 80 * 28).words, expected);
    }
}
