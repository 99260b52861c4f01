//! Makes the libraries in which every function is one jump into the stand-in.
//!
//! Programs ask for the runtime's symbols by version, and the two versions give some names different
//! signatures. So each needs a file of its own, with a version script, which rustc cannot link. The
//! names of NVRTC and nvJitLink need a file that no linker ever sees.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::variable;

#[path = "../../warpglass-dropin/runtime_list.rs"]
mod runtime_list;

const INTERPOSER: &str = "libwarpglass_interpose.so";
pub const SONAMES: [&str; 3] = [INTERPOSER, "libcudart.so.13", "libcudart.so.12"];

/// nvJitLink's header calls `__nvJitLinkCreate_13_5` for `nvJitLinkCreate`. This covers the minor
/// versions to come, as no major version has had more than ten.
const MINOR_VERSIONS: u32 = 20;

/// Each name that a library exports, and the stand-in's function that it leads to.
fn jumps(soname: &str) -> Vec<(String, &'static str)> {
    if soname != INTERPOSER {
        let major = soname.rsplit('.').next().unwrap_or_default();
        let symbols = runtime_list::symbols().filter(|symbol| symbol.majors.contains(major));
        return symbols.map(|it| (it.name.into(), it.function.unwrap_or(it.name))).collect();
    }
    let mut jumps = Vec::new();
    let list = include_str!("../../warpglass-dropin/interposed.txt");
    for name in list.lines().filter(|line| !line.starts_with('#')) {
        jumps.push((name.into(), name));
        for major in [12, 13].into_iter().filter(|_| name.starts_with("nvJitLink")) {
            jumps.extend(
                (0..MINOR_VERSIONS).map(|minor| (format!("__{name}_{major}_{minor}"), name)),
            );
        }
    }
    jumps
}

/// `out` has the stand-in in it, and gets the new library.
pub fn build(out: &Path, soname: &str) {
    let jump = match &*variable("CARGO_CFG_TARGET_ARCH") {
        "x86_64" => |function| format!("jmp warpglass_{function}@PLT"),
        "aarch64" => |function| format!("b warpglass_{function}"),
        other => panic!("the command runs on x86_64 and aarch64, and the target is {other}"),
    };
    let mut code = String::from(".section .note.GNU-stack,\"\",%progbits\n.text\n");
    let mut names = String::new();
    for (name, function) in jumps(soname) {
        let jump = jump(function);
        writeln!(
            code,
            ".globl {name}\n.type {name},%function\n{name}: {jump}\n.size {name},.-{name}"
        )
        .unwrap();
        write!(names, "{name}; ").unwrap();
    }
    // A symbol with no version answers a request for any.
    let version = if soname == INTERPOSER { "" } else { soname };
    let script = format!("{version} {{ global: {names}local: *; }};\n");
    fs::write(out.join("jumps.s"), code).expect("cannot write to OUT_DIR");
    fs::write(out.join("jumps.map"), script).expect("cannot write to OUT_DIR");

    let linker = std::env::var_os("RUSTC_LINKER").unwrap_or("cc".into());
    let status = Command::new(&linker)
        .current_dir(out)
        .args(["-shared", "-nostdlib", "jumps.s", "libcuda.so.1", "-o", soname])
        .arg(format!("-Wl,-soname,{soname},--version-script,jumps.map,-rpath,$ORIGIN,-z,defs"))
        .status()
        .unwrap_or_else(|error| panic!("cannot start {linker:?}: {error}"));
    assert!(status.success(), "linking {soname} failed; the linker's messages are above");
}
