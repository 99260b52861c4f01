//! The grammar, its errors and its limits.

use proptest::prelude::*;
use warpglass_ptx::{Base, Literal, MAX_NESTING, Module, Operand, Space, Symbol, parse};

const HEADER: &str = ".version 9.0\n.target sm_90a, debug\n.address_size 64\n";

const SAMPLE: &str = r#"
.extern .func (.param .b32 r) vprintf(.param .b64 f, .param .b64 a);
.global .align 4 .b8 g[16] = {1, 0, 0, 0, 2};
.global .align 8 .u64 gp[2] = {generic(g)+4, vprintf};
.global .u8 packed[3] = {7, 0xFF(generic(g)), 0xFF00(generic(g))};
.const .f32 grid[][2] = {{1.5}, {0f40000000, -1.0}};
.extern .shared .align 16 .b8 dynamic[];
.visible .entry k(.param .u32 n, .param .align 16 .b8 s[32], .param .u64 .ptr .global .align 1 p)
.maxntid 128, 1, 1
{
    .reg .pred %p<2>; .reg .b32 %r<9>; .reg .v2 .f32 v;
    .loc 1 5 3
    .loc 2 9 1, function_name $L__info_string0+4, inlined_at 1 5 3
again:
    ld.param.u32 %r1, [s+-4];
    { .reg .b32 %r1; @!%p1 bra again; again: shfl.sync.up.b32 %r1|%p0, %tid.x, (1 << 2) + 1, 0, -1; }
    table: .branchtargets again, done;
    brx.idx %r1, table; /* two
    lines */ mov.f32 v.y, v.x;
done:
}
.file 1 "caf\303\251 au lait.cu", 1700000000, 120
.file 2 "/usr/include" "inner.h"
.section .debug_str { $L__info_string0: .b8 95, 0 }
"#;

fn module(text: &str) -> Module {
    parse(&format!("{HEADER}{text}")).unwrap()
}

fn error(text: &str) -> String {
    parse(&format!("{HEADER}{text}")).unwrap_err().to_string()
}

#[test]
fn initialisers_become_bytes_and_relocations() {
    let module = module(SAMPLE);
    let g = module.variable("g").unwrap();
    assert_eq!((g.size, g.align, &g.initializer[..]), (16, 4, &[1, 0, 0, 0, 2][..]));
    let gp = &module.variable("gp").unwrap().relocations;
    assert_eq!(
        (gp[0].addend, gp[0].generic, gp[1].offset, gp[1].symbol),
        (4, true, 8, Symbol::Function(0))
    );
    let packed = &module.variable("packed").unwrap().relocations;
    assert_eq!((packed[1].offset, packed[1].bytes.clone()), (2, 1..2));
    let grid = module.variable("grid").unwrap();
    assert_eq!((grid.space, grid.size), (Space::Const, 16));
    assert_eq!(grid.initializer, [1.5f32, 0.0, 2.0, -1.0].map(f32::to_le_bytes).concat());
    assert!(
        module.variable("dynamic").is_some_and(|dynamic| dynamic.external && dynamic.size == 0)
    );
}

#[test]
fn names_resolve_by_scope() {
    let module = module(SAMPLE);
    let kernel = module.kernels().next().unwrap();
    assert_eq!(kernel.parameter_layout(), [0..4, 16..48, 48..56]);
    assert_eq!(kernel.directives["maxntid"], [128, 1, 1]);
    let body = kernel.body.as_ref().unwrap();
    let [load, branch, shuffle, jump, _] = &body.instructions[..] else { panic!("{body:?}") };
    assert!(matches!(load.operands[1], Operand::Address(Base::Variable(_), -4)));
    assert_eq!(branch.operands, [Operand::Label(0)]);
    assert_eq!(body.labels, [2, 0, 5]);
    assert!(matches!(&shuffle.operands[0], Operand::Pair(pair) if pair[0] != load.operands[0]));
    assert_eq!(
        shuffle.operands[1..3],
        [Operand::Special("%tid.x".into()), Operand::Literal(Literal::Integer(5))]
    );
    assert_eq!(jump.operands, [load.operands[0].clone(), Operand::Table(0)]);
}

#[test]
fn instructions_know_their_lines() {
    let module = module(SAMPLE);
    let last = &module.kernels().next().unwrap().body.as_ref().unwrap().instructions[4];
    assert_eq!(last.line, 22);
    let chain: Vec<_> =
        module.inline_chain(last.location).map(|at| (&*module.files[&at.file], at.line)).collect();
    assert_eq!(chain, [("/usr/include/inner.h", 9), ("café au lait.cu", 5)]);
}

#[test]
fn windows_text_parses_alike() {
    let windows = format!("\u{feff}{HEADER}{SAMPLE}\0").replace('\n', "\r\n");
    assert_eq!(format!("{:?}", parse(&windows).unwrap()), format!("{:?}", module(SAMPLE)));
}

#[test]
fn errors_give_line_and_cause() {
    assert_eq!(
        error(".entry k() {\n mov.u32 %r1, 1;\n}"),
        "line 5 of the PTX: `%r1` is not declared"
    );
    assert!(error(".entry k() { ret;").ends_with("the end of the text (is it cut short?)"));
    assert!(error(".global .u32 a[2] = {1, 2, 3};").contains("more values than"));
    assert!(error(".global .u32 a[1 / 0];").contains("`/` has no value"));
    assert!(error(".global .u64 a[4000000000][4000000000];").contains("larger than the limit"));
    assert!(
        error(".global .u8 a[9][999999999] = {{1}, {2}};").contains("fill the array from the host")
    );
    assert!(parse("__global__ void k() {}").unwrap_err().message.contains("`.version`"));
}

#[test]
fn nesting_is_limited() {
    let scopes = |depth| format!(".entry k() {{ {} {} }}", "{".repeat(depth), "}".repeat(depth));
    assert_eq!(module(&scopes(MAX_NESTING)).kernels().count(), 1);
    let million = |text: &str| format!(".global .u32 a = {};", text.repeat(1_000_000));
    for text in [scopes(1_000_000), million("("), million("-"), million("1?"), million("(.u64)")] {
        assert!(error(&text).contains("nested more than 128 deep"));
    }
}

proptest! {
    #[test]
    fn damage_gives_a_line_that_exists(cut in 0..SAMPLE.len(), gone in 0..40usize, junk in "\\PC{0,3}") {
        let text = format!("{HEADER}{}{junk}{}", &SAMPLE[..cut], &SAMPLE[(cut + gone).min(SAMPLE.len())..]);
        if let Err(error) = parse(&text) {
            prop_assert!((1..=text.split('\n').count()).contains(&(error.line as usize)));
        }
    }

    #[test]
    fn constants_fold_as_in_c(a: i32, b: i32, c in 1..1000i64) {
        let module = module(&format!(".global .s64 x = {a} * 3 - {b} / {c} ^ ({a} < {b} ? 1 : 2) << 4;"));
        let (a, b) = (i64::from(a), i64::from(b));
        let expected = (a * 3 - b / c) ^ (if a < b { 1 } else { 2 } << 4);
        prop_assert_eq!(&module.variables[0].initializer, &expected.to_le_bytes());
    }
}
