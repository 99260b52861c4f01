//! The faulty programs of `tests/faults`, and their fixed twins.

use std::fs;
use std::path::Path;

use crate::support::{Outcome, fixture, run};

/// The kinds that can be found so far.
const KINDS: [&str; 4] = ["out-of-bounds", "use-after-free", "misaligned", "assertion"];

/// Each case's name, and the kind of finding that its faulty version must get.
fn cases() -> Vec<(String, String)> {
    let source = fs::read_to_string(fixture("faults/cases.py")).unwrap();
    let case = |text: &str| {
        let (kind, rest) = text.split_once("\")\ndef ").unwrap();
        (rest.split_once('(').unwrap().0.to_owned(), kind.to_owned())
    };
    let cases: Vec<_> = source.split("\n@case(\"").skip(1).map(case).collect();
    assert_eq!(cases.len(), 20);
    cases
}

fn run_case(folder: &Path, name: &str, version: &str) -> Outcome {
    run(["python3", folder.join("cases.py").to_str().unwrap(), name, version])
}

#[track_caller]
fn assert_reported_at_a_marked_line(outcome: &Outcome, kind: &str, kernel_file: &Path) {
    assert_eq!(outcome.status, 86, "{outcome:#?}");
    assert!(outcome.each("kind").iter().all(|&found| found == kind), "{outcome:#?}");
    let (finding, source) = (&outcome.findings[0], fs::read_to_string(kernel_file).unwrap());
    assert_eq!(finding["severity"], "error");
    assert!(source.contains(&format!(" {}(", finding["kernel"].as_str().unwrap())));
    let location = &finding["locations"][0];
    assert_eq!(location["file"], kernel_file.to_str().unwrap());
    let line = source.lines().nth(location["line"].as_u64().unwrap() as usize - 1).unwrap();
    assert!(line.contains("// reported"), "{outcome:#?}");
}

#[test]
fn every_fixed_twin_is_right_and_silent() {
    for (name, _) in cases() {
        run_case(&fixture("faults"), &name, "fixed").assert_clean("right\n");
    }
}

#[test]
fn faults_are_drawn_at_their_lines() {
    let folder = fixture("faults").canonicalize().unwrap();
    for (name, kind) in cases().into_iter().filter(|(_, kind)| KINDS.contains(&kind.as_str())) {
        let outcome = run_case(&folder, &name, "faulty");
        let kernel_file = folder.join(format!("kernels/{name}.cu"));
        assert_reported_at_a_marked_line(&outcome, &kind, &kernel_file);
        insta::assert_snapshot!(name, outcome.stderr.replace(folder.to_str().unwrap(), "faults"));
    }
}

#[test]
fn a_source_may_have_crlf_a_bom_and_an_awkward_path() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().canonicalize().unwrap().join("mes noyaux préférés");
    fs::create_dir_all(folder.join("kernels")).unwrap();
    fs::copy(fixture("faults/cases.py"), folder.join("cases.py")).unwrap();
    let source = fs::read_to_string(fixture("faults/kernels/tail_guard.cu")).unwrap();
    // NVRTC refuses a byte order mark, so the program has to leave it out.
    let helpers = fs::read_to_string(fixture("faults/driver.py")).unwrap();
    fs::write(folder.join("driver.py"), helpers.replace(".read_bytes()", ".read_bytes()[3:]"))
        .unwrap();
    let kernel_file = folder.join("kernels/tail_guard.cu");
    fs::write(&kernel_file, format!("\u{feff}{}", source.replace('\n', "\r\n"))).unwrap();

    run_case(&folder, "tail_guard", "fixed").assert_clean("right\n");
    let outcome = run_case(&folder, "tail_guard", "faulty");
    assert_reported_at_a_marked_line(&outcome, "out-of-bounds", &kernel_file);
    assert!(outcome.stderr.contains("x[i] = 2.0f * i;  // reported\n"), "{}", outcome.stderr);
}
