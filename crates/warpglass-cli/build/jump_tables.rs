//! Makes `libcudart.so.12` and `.13`, in which every function is one jump into the stand-in.
//!
//! Programs ask for the runtime's symbols by version, and the two versions give some names different
//! signatures. So each needs a file of its own, with a version script, which rustc cannot link.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::variable;

#[path = "../../warpglass-dropin/runtime_list.rs"]
mod runtime_list;

/// `out` has the stand-in in it, and gets the new library.
pub fn build(out: &Path, soname: &str) {
    let major = soname.rsplit('.').next().unwrap_or_default();
    let jump = match &*variable("CARGO_CFG_TARGET_ARCH") {
        "x86_64" => |function| format!("jmp warpglass_{function}@PLT"),
        "aarch64" => |function| format!("b warpglass_{function}"),
        other => panic!("the command runs on x86_64 and aarch64, and the target is {other}"),
    };
    let mut code = String::from(".section .note.GNU-stack,\"\",%progbits\n.text\n");
    for symbol in runtime_list::symbols().filter(|symbol| symbol.majors.contains(major)) {
        let (name, jump) = (symbol.name, jump(symbol.function.unwrap_or(symbol.name)));
        writeln!(
            code,
            ".globl {name}\n.type {name},%function\n{name}: {jump}\n.size {name},.-{name}"
        )
        .unwrap();
    }
    let script = format!("{soname} {{ global: cuda*; __cuda*; local: *; }};\n");
    fs::write(out.join("runtime.s"), code).expect("cannot write to OUT_DIR");
    fs::write(out.join("runtime.map"), script).expect("cannot write to OUT_DIR");

    let linker = std::env::var_os("RUSTC_LINKER").unwrap_or("cc".into());
    let status = Command::new(&linker)
        .current_dir(out)
        .args(["-shared", "-nostdlib", "runtime.s", "libcuda.so.1", "-o", soname])
        .arg(format!("-Wl,-soname,{soname},--version-script,runtime.map,-rpath,$ORIGIN,-z,defs"))
        .status()
        .unwrap_or_else(|error| panic!("cannot start {linker:?}: {error}"));
    assert!(status.success(), "linking {soname} failed; the linker's messages are above");
}
