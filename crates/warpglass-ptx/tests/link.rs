//! Which definition a name gets when modules are linked.

use proptest::prelude::*;
use warpglass_ptx::{Error, Module, Symbol, link, parse};

fn linked(modules: &[impl AsRef<str>]) -> Result<Module, Error> {
    let header = ".version 8.0\n.target sm_80\n.address_size 64\n";
    let texts: Vec<_> = modules.iter().map(|text| format!("{header}{}\0", text.as_ref())).collect();
    parse(&link(texts.iter().map(String::as_str)))
}

#[test]
fn only_what_kernels_lead_to_must_be_defined() {
    let user = ".extern .func f(); .extern .func unused(); .extern .shared .b8 dynamic[];
                .func idle() { call unused; }
                .entry k() { .reg .u64 a; mov.u64 a, dynamic; call f; }";
    let library = ".extern .global .u32 v; .global .u64 p = v;
                   .visible .func f() { .reg .u64 a; ld.global.u64 a, [p]; }";
    let undefined =
        |modules: &[&str]| Vec::from_iter(linked(modules).unwrap().undefined()).join(" ");
    assert_eq!(undefined(&[user]), "f");
    assert_eq!(undefined(&[user, ".func f() {}"]), "f");
    assert_eq!(undefined(&[library, user]), "v");
    assert_eq!(undefined(&[user, library, ".visible .global .u32 v;"]), "");
}

#[test]
fn each_module_keeps_its_own_files() {
    let module =
        |name: &str| format!(".entry {name}() {{ .loc 1 7 0\n ret; }} .file 1 \"{name}.cu\"");
    let module = linked(&[module("a"), module("b")]).unwrap();
    let files = module.locations.iter().map(|at| module.files[&at.file].as_str());
    assert_eq!(files.collect::<Vec<_>>(), ["a.cu", "b.cu"]);
}

#[test]
fn the_newest_version_and_target_count() {
    let texts = [".version 8.5 .target sm_75", ".version 7.8 .target sm_90a"];
    let module = parse(&link(texts)).unwrap();
    assert_eq!(format!("{} {}", module.version, module.target), "8.5 sm_90a");
}

proptest! {
    /// Module `n` gives `x` the value `n`, or `n` instructions, and points `p<n>` at it.
    #[test]
    fn a_strong_definition_wins_and_else_the_first_weak_one(
        linkages in prop::collection::vec(prop::sample::select(vec!["", ".extern", ".weak", ".visible"]), 1..6),
        is_function: bool,
    ) {
        let module = |(n, &linkage): (usize, &&str)| {
            let x = match (linkage, is_function) {
                (".extern", true) => ".func x();".to_owned(),
                (".extern", false) => ".global .u8 x;".to_owned(),
                (_, true) => format!(".func x() {{ {} }}", "ret;".repeat(n)),
                (_, false) => format!(".global .u8 x = {n};"),
            };
            format!("{linkage} {x} .global .u64 p{n} = x;")
        };
        let outcome = linked(&linkages.iter().enumerate().map(module).collect::<Vec<_>>());
        if linkages.iter().filter(|&&it| it == ".visible").count() > 1 {
            prop_assert!(outcome.unwrap_err().message.contains("`x` is defined twice"));
            return Ok(());
        }
        let first = |wanted| linkages.iter().position(|&it| it == wanted);
        let module = outcome.unwrap();
        for (n, linkage) in linkages.iter().enumerate() {
            let found = match module.variable(&format!("p{n}")).unwrap().relocations[0].symbol {
                Symbol::Function(at) => module.functions[at].body.as_ref().map(|it| it.instructions.len()),
                Symbol::Variable(at) => module.variables[at].initializer.first().map(|&it| it.into()),
            };
            let expected = if linkage.is_empty() { Some(n) } else { first(".visible").or(first(".weak")) };
            prop_assert_eq!(found, expected);
        }
    }
}
