//! Gives the library the driver's soname, and turns the lists of entry points into code.

mod runtime_list;

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcuda.so.1");
    // `cuGetProcAddress` must give our own functions, whatever else defines those names.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic-functions");
    // Linking fails if the list calls a function implemented and it is not.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,defs");
    // Device memory and the host functions' thread outlive any `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=entry_points.txt");

    let list = fs::read_to_string("entry_points.txt").expect("cannot read entry_points.txt");
    let (mut code, mut table) = (String::new(), String::new());
    for line in list.lines().filter(|line| !line.starts_with('#')) {
        let (symbol, since, function) = match line.split_whitespace().collect::<Vec<_>>()[..] {
            [symbol, since] => (symbol, since, "implemented"),
            [symbol, since, "unsupported"] => (symbol, since, "unsupported"),
            _ => panic!("entry_points.txt: cannot read `{line}`"),
        };
        writeln!(code, "{function}!({symbol});").unwrap();
        writeln!(table, "EntryPoint {{ symbol: {symbol:?}, since: {since}, address: {symbol} }},")
            .unwrap();
    }
    writeln!(code, "pub static ENTRY_POINTS: &[EntryPoint] = &[{table}];").unwrap();

    let runtime = runtime_list::symbols().filter(|symbol| symbol.function.is_none());
    for name in runtime.map(|symbol| symbol.name).collect::<BTreeSet<_>>() {
        writeln!(code, "unsupported_in_runtime!({name});").unwrap();
    }
    let out = env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR");
    fs::write(Path::new(&out).join("entry_points.rs"), code).expect("cannot write to OUT_DIR");
}
