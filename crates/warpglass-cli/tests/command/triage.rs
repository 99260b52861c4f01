//! The options that choose which findings count, and where they go.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Outcome, fixture, run_with, script, warpglass};

const WARNING: &str = "Module(b'\\xef\\xbb\\xbf.version 8.0 .target sm_90 .address_size 64')\n";
const RACE: &str = "x = alloc(8)\nfor _ in 1, 2: cuda.cuMemsetD8Async(x, 1, size_t(8), stream())\n";

fn with(options: &[&str], body: &str) -> Outcome {
    run_with(|command| command.args(options), script(body))
}

#[test]
fn a_denied_warning_is_an_error() {
    assert_eq!(with(&[], WARNING).status, 0);
    let denied = with(&["--deny", "warnings"], WARNING);
    assert_eq!((denied.status, denied.each("severity")), (86, vec!["error"]));
    assert!(denied.stderr.contains("warnings are denied"), "{}", denied.stderr);
}

#[test]
fn seeds_show_each_finding_once_and_say_how_to_replay_it() {
    let body = format!(
        "seed = int(os.environ['WARPGLASS_SEED'])\nprint(seed)\n{RACE}\
         if seed > 5: cuda.cuMemFree_v2(u64(1))\nexit(3 * (seed == 7))"
    );
    let outcome = with(&["--seeds", "4", "--seed", "5"], &body);
    assert_eq!((outcome.status, &*outcome.stdout), (86, "5\n6\n7\n8\n"));
    assert_eq!(outcome.findings.iter().map(|it| &it["seed"]).collect::<Vec<_>>(), [5, 6]);
    insta::assert_snapshot!(outcome.shown("/nowhere".as_ref()));
    with(&["--seeds", "2"], "print('ok')").assert_clean("ok\nok\n");
}

#[test]
fn a_signal_ends_the_search_through_seeds() {
    let program = ["sh", "-c", "echo ran; kill -TERM $PPID; exec sleep 60"];
    let outcome = run_with(|command| command.args(["--seeds", "100"]), program);
    assert_eq!((outcome.status, &*outcome.stdout), (128 + libc::SIGTERM, "ran\n"));
}

#[test]
fn suppressed_findings_are_counted_and_do_not_fail_the_run() {
    let folder = tempfile::tempdir().unwrap();
    let with_rules = |rules: &[u8]| {
        fs::write(folder.path().join("règles.txt"), rules).unwrap();
        let body = format!("os.chdir('/')\n{RACE}cuda.cuStreamCreate(c.byref(u64()), 8)");
        run_with(|it| it.current_dir(&folder).args(["--suppress", "règles.txt"]), script(&body))
    };
    let all =
        with_rules("\u{feff}# known\r\nstream-race path='<string>'\r\napi-misuse\r\n".as_bytes());
    assert_eq!((all.status, &*all.stderr), (0, "warpglass: 2 suppressed\n"));
    let some = with_rules(b"stream-race path=other.py\napi-misuse");
    assert_eq!((some.status, some.each("kind")), (86, vec!["stream-race"]));
    assert!(some.stderr.ends_with("warpglass: 1 error, 1 suppressed\n"), "{}", some.stderr);
    for (rules, words) in [
        (&b"leak\n\nrace\x1b\n"[..], r#"line 3 of "règles.txt": "race\u{1b}" is not a kind"#),
        (b"\xff\xfel\0e\0a\0k\0", "save it as UTF-8"),
    ] {
        let refused = with_rules(rules);
        assert!(refused.status == 125 && refused.stderr.contains(words), "{refused:?}");
    }
}

#[test]
fn sarif_has_paths_from_the_top_of_the_repository() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("src é");
    fs::create_dir_all(folder.join("kernels")).unwrap();
    fs::create_dir(root.path().join(".git")).unwrap();
    for name in ["cases.py", "driver.py", "kernels/missing_stream_wait.cu"] {
        fs::copy(fixture("faults").join(name), folder.join(name)).unwrap();
    }
    let misuse = "from driver import *\nstart()\ncuda.cuMemFree_v2(u64(1))";
    fs::write(folder.join("misuse.py"), misuse).unwrap();
    let results = |program: &[&str]| {
        let options = ["run", "--sarif", "out.sarif", "python3"];
        Outcome::of(warpglass().current_dir(&folder).args(options).args(program));
        let log: Value =
            serde_json::from_slice(&fs::read(folder.join("out.sarif")).unwrap()).unwrap();
        assert_eq!(log["version"], "2.1.0");
        log["runs"][0]["results"].clone()
    };
    assert_eq!(results(&["cases.py", "missing_stream_wait", "fixed"]), json!([]));
    let both = [results(&["cases.py", "missing_stream_wait", "faulty"]), results(&["misuse.py"])];
    insta::assert_snapshot!(serde_json::to_string_pretty(&both).unwrap());
}
