//! What safe code must not be able to say: each file in `compile_fail`, with rustc's messages beside it.
//!
//! They are compiled against the library that this test was, which spares checking it and all that it
//! depends on a second time.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const PACKAGE: &str = env!("CARGO_MANIFEST_DIR");

/// Only Cargo knows which of the files in its folder is the current one.
fn libraries() -> [PathBuf; 2] {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["test", "--workspace", "--no-run", "--test=compile_fail", "--message-format=json"]);
    let output = cargo.current_dir(PACKAGE).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    let messages: Vec<_> = messages.map(Result::<serde_json::Value, _>::unwrap).collect();
    ["warpglass", "cudarc"].map(|name| {
        let library = messages.iter().find(|message| message["target"]["name"] == name).unwrap();
        library["filenames"][0].as_str().unwrap().into()
    })
}

/// Without what changes when another file does.
fn steady(line: &str) -> Option<String> {
    let trimmed = line.trim_start();
    let numberless = trimmed.trim_start_matches(|c: char| c.is_ascii_digit()).trim_start();
    Some(match trimmed.split_once(' ') {
        Some((arrow @ ("-->" | ":::"), place)) if !place.starts_with("tests/") => {
            format!("{arrow} {}", place.rsplit('/').next()?.split(':').next()?)
        }
        Some(("and", rest)) if rest.ends_with(" others") => "  and others".into(),
        Some(("-->" | ":::" | "=", _)) => trimmed.into(),
        _ if numberless.starts_with('|') => numberless.into(),
        _ if line.starts_with("error: aborting") || line.contains("rustc --explain") => None?,
        _ if line.starts_with("Some errors have") => None?,
        _ => line.into(),
    })
}

#[test]
fn misuse_does_not_compile() {
    let ([library, cudarc], out) = (libraries(), tempfile::tempdir().unwrap());
    let files = fs::read_dir(Path::new(PACKAGE).join("tests/compile_fail")).unwrap();
    let name =
        |file: fs::DirEntry| Some(file.file_name().to_str()?.strip_suffix(".rs")?.to_owned());
    let names: Vec<_> = files.map(Result::unwrap).filter_map(name).collect();
    assert!(!names.is_empty());
    for name in names {
        let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
        rustc.current_dir(PACKAGE).arg(format!("tests/compile_fail/{name}.rs"));
        rustc.args(["--edition=2024", "--emit=metadata", "--verbose", "--diagnostic-width=140"]);
        rustc.arg(format!("--extern=warpglass={}", library.display())).arg("-Adead_code");
        rustc.arg(format!("--extern=cudarc={}", cudarc.display()));
        rustc.arg("-L").arg(library.parent().unwrap()).arg("--out-dir").arg(out.path());
        let output = rustc.output().unwrap();
        assert!(!output.status.success(), "{name} compiles");
        let messages = String::from_utf8(output.stderr).unwrap();
        let messages = messages.lines().filter_map(steady).collect::<Vec<_>>().join("\n");
        insta::with_settings!(
            { snapshot_path => "compile_fail", prepend_module_to_snapshot => false, omit_expression => true },
            { insta::assert_snapshot!(name, messages) }
        );
    }
}
