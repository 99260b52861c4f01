//! Properties of execution that hold for any kernel.

use std::fmt::Write;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use warpglass_vm::{Config, Finding, Gpu, Kind, Launch, Observer, Stream};

const HEADER: &str = ".version 8.0 .target sm_90 .address_size 64\n";

#[derive(Clone, Default)]
struct Printed(Arc<Mutex<Vec<u8>>>);

impl Observer for Printed {
    fn finding(&self, _: &Finding) {}

    fn print(&self, text: &[u8]) {
        self.0.lock().unwrap().extend(text);
    }
}

#[derive(Debug, PartialEq)]
struct Outcome {
    words: Vec<u32>,
    findings: Vec<Finding>,
    printed: String,
}

/// Runs the kernel `k(out)` on a buffer of zeroed words.
fn run(ptx: &str, config: Config, [blocks, threads]: [u32; 2], bytes: usize) -> Outcome {
    let printed = Printed::default();
    let gpu = Gpu::new(config, printed.clone());
    let kernel = gpu.load_module(&format!("{HEADER}{ptx}")).unwrap().kernel("k").unwrap();
    let (address, mut buffer) = (gpu.allocate(bytes as u64).unwrap(), vec![0; bytes]);
    gpu.launch(
        &kernel,
        &Launch::new([blocks, 1, 1], [threads, 1, 1]),
        &address.to_le_bytes(),
        Stream::DEFAULT,
    )
    .unwrap();
    let findings = gpu
        .read(address, &mut buffer, Stream::DEFAULT)
        .err()
        .map_or_else(Vec::new, |error| error.findings);
    let words = buffer.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    Outcome {
        words,
        findings,
        printed: String::from_utf8(printed.0.lock().unwrap().clone()).unwrap(),
    }
}

fn config(seed: u64, threads: usize) -> Config {
    let mut config = Config::default();
    (config.seed, config.threads) = (seed, NonZeroUsize::new(threads));
    config
}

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
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_control_flow_gives_each_thread_its_own_result(steps in prop::collection::vec(step(), 1..40)) {
        let expected: Vec<u32> = (0..40).flat_map(|thread| by_hand(&steps, thread)).collect();
        prop_assert_eq!(run(&as_ptx(&steps), Config::default(), [1, 40], 40 * 28).words, expected);
    }

    #[test]
    fn a_fault_is_counted_for_exactly_the_lanes_that_miss(
        size in 1..300i64, start in -40..320i64, stride in -9..20i64, log_width in 0..4u32, shared: bool
    ) {
        let (width, space) = (1 << log_width, if shared { "shared" } else { "global" });
        let ptx = format!(
            ".{space} .align 16 .b8 bytes[{size}];
             .entry k(.param .u64 out) {{
               .reg .u64 a, v; .reg .s32 t; mov.u64 a, bytes; mov.u32 t, %tid.x;
               mad.wide.s32 a, t, {stride}, a; ld.{space}.b{} v, [a+{start}];
             }}",
            8 * width
        );
        let bad = (0..20).map(|lane| start + lane * stride).filter(|&at| at < 0 || at + width > size || at % width != 0);
        let findings = run(&ptx, Config::default(), [1, 20], 4).findings;
        prop_assert_eq!(findings.iter().map(|finding| finding.count).sum::<u64>(), bad.count() as u64);
    }
}

#[test]
fn the_number_of_host_threads_changes_nothing() {
    let ptx = ".extern .func (.param .b32 r) vprintf(.param .b64 f, .param .b64 a);
        .global .b8 format[] = {37, 52, 100, 0};
        .entry k(.param .u64 out) {
          .reg .u64 a, f; .reg .u32 b, i, t; .reg .pred p; .local .u32 argument;
          mov.u32 b, %ctaid.x; mov.u32 t, %tid.x; mov.u32 i, 0;
          again: add.u32 i, i, 1; setp.lt.u32 p, i, 500; @p bra again;
          setp.eq.u32 p, t, 0; st.local.u32 [argument], b; cvta.local.u64 a, argument; mov.u64 f, format;
          @p call (i), vprintf, (f, a);
          ld.param.u64 a, [out]; mad.wide.u32 a, b, 4, a; st.u32 [a], 1;
        }";
    let alone = run(ptx, config(0, 1), [900, 64], 4 * 700);
    assert_eq!(alone.printed, (0..900).map(|block| format!("{block:4}")).collect::<String>());
    assert_eq!((alone.findings[0].kind, alone.findings[0].count), (Kind::OutOfBounds, 200 * 64));
    for threads in [2, 7] {
        let together = run(ptx, config(0, threads), [900, 64], 4 * 700);
        assert_eq!((&together.findings, &together.printed), (&alone.findings, &alone.printed));
    }
}

#[test]
fn the_seed_chooses_the_order_of_warps_and_blocks() {
    let ptx = ".entry k(.param .u64 out) {
          .reg .u64 a; .reg .u32 me, b, ticket;
          ld.param.u64 a, [out]; atom.add.u32 ticket, [a], 1;
          mov.u32 me, %tid.x; mov.u32 b, %ctaid.x; mad.lo.u32 me, b, 128, me;
          mad.wide.u32 a, me, 4, a; st.u32 [a+4], ticket;
        }";
    let tickets =
        |seed, threads| run(ptx, config(seed, threads), [8, 128], 4 + 4 * 1024).words.split_off(1);
    assert!(tickets(0, 2).into_iter().eq(0..1024));
    assert_eq!(tickets(5, 1), tickets(5, 4));
    assert_ne!(tickets(5, 1), tickets(6, 1));
}

#[test]
fn a_load_that_the_compiler_widened_needs_only_the_bytes_that_are_used() {
    let kernel = |pragma| {
        format!(
            ".entry k(.param .u64 out) {{ .reg .u64 a; .reg .v4 .u32 v; ld.param.u64 a, [out]; {pragma} ld.v4.u32 v, [a]; }}"
        )
    };
    let findings =
        |pragma, bytes| run(&kernel(pragma), Config::default(), [1, 1], bytes).findings.len();
    let three_words = ".pragma \"used_bytes_mask 4095\";";
    assert_eq!([findings(three_words, 12), findings(three_words, 8), findings("", 12)], [0, 1, 1]);
}

#[test]
fn multiplying_by_a_power_of_two_widens_with_the_sign() {
    for shift in [0, 1, 4, 30, 31] {
        let (factor, value) = (1u32 << shift, -0x1234_5679i64);
        let ptx = format!(
            ".entry k(.param .u64 out) {{
               .reg .u64 a, s, u; .reg .b32 v; ld.param.u64 a, [out]; mov.b32 v, {value};
               mul.wide.s32 s, v, {factor}; mul.wide.u32 u, v, {factor}; st.v2.u64 [a], {{s, u}};
             }}"
        );
        let products =
            [(value * i64::from(factor as i32)) as u64, u64::from(value as u32) << shift];
        let expected = products.map(|product| [product as u32, (product >> 32) as u32]).concat();
        assert_eq!(run(&ptx, Config::default(), [1, 1], 16).words, expected);
    }
}
