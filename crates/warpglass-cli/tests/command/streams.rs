//! What is checked outside kernels: stream races, leaks, and the host's memory.

use std::fs;

use crate::support::{Outcome, cuda_headers, fixture, python, run, run_with, script};

fn cases(options: &[&str], version: &str, names: &[&str]) -> Outcome {
    let path = fixture("programs/streams.py");
    let program = ["python3", path.to_str().unwrap(), version];
    run_with(|command| command.args(options), program.iter().chain(names))
}

/// A program in a file of its own, so that its lines can be quoted.
fn in_file(body: &str) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("app.py");
    fs::write(&path, format!("from driver import *\nstart()\n{body}")).unwrap();
    let outcome = run(["python3", path.to_str().unwrap()]);
    Outcome { stderr: outcome.shown(folder.path()), ..outcome }
}

#[test]
fn each_missing_order_is_one_race_and_its_twin_is_silent() {
    let listed = cases(&[], "racy", &[]).stdout;
    let names: Vec<_> = listed.split_whitespace().collect();
    assert_eq!(names.len(), 35);
    cases(&[], "ordered", &names).assert_clean(&listed);
    cases(&["--checks", "bounds"], "racy", &names).assert_clean(&listed);
    for name in names {
        let outcome = cases(&[], "racy", &[name]);
        assert_eq!(outcome.each("kind"), ["stream-race"], "{name}: {}", outcome.stderr);
        assert_eq!((outcome.status, outcome.stdout.trim()), (86, name), "{}", outcome.stderr);
    }
}

#[test]
fn a_race_in_a_loop_is_shown_once_and_counted() {
    let outcome = in_file(
        "x, a, b = alloc(64), stream(), stream()\n\
         for _ in range(500):\n    \
             cuda.cuMemsetD8Async(x, 1, size_t(64), a)\n    \
             cuda.cuMemsetD8Async(offset(x, 16), 2, size_t(8), b)\n",
    );
    assert_eq!((outcome.findings.len(), &outcome.findings[0]["count"]), (1, &999.into()));
    insta::assert_snapshot!(outcome.stderr);
}

#[test]
fn an_early_read_is_shown_at_its_line_and_other_faults_are_the_programs() {
    let folder = tempfile::tempdir().unwrap();
    let (source, headers) = (fixture("programs/early_read.c"), cuda_headers());
    let binary = folder.path().join("a.out");
    let [source, headers, binary] = [&source, &headers, &binary].map(|it| it.to_str().unwrap());
    run(["cc", "-g", "-O1", source, "-I", headers, "-lcuda", "-o", binary]).assert_clean("");
    run([binary, "ordered"]).assert_clean("recovered, and read 42\n");
    let crashed = run(["sh", "-c", "ulimit -c 0; exec \"$0\" crashing", binary]);
    assert_eq!((crashed.status, crashed.findings.len()), (128 + libc::SIGSEGV, 0));
    let racy = run([binary, "racy"]);
    assert_eq!((racy.status, &*racy.stdout), (86, "recovered, and read 42\n"));
    insta::assert_snapshot!(racy.shown(folder.path()));

    run(["cc", source, "-I", headers, "-lcuda", "-o", binary]).assert_clean("");
    let without_lines = run([binary, "racy"]).stderr;
    assert!(without_lines.contains("made by cuMemHostAlloc (number 2)"), "{without_lines}");
}

#[test]
fn a_leak_is_a_note_for_each_site_when_the_context_goes() {
    let allocate = "p = u64()\n\
                    for n in (10, 20, 30):\n    \
                        cuda.cuMemAlloc_v2(c.byref(p), size_t(n))\n\
                    host = pinned(c.c_int, 2)\n\
                    cuda.cuMemFree_v2(p)\n";
    let release = "cuda.cuDevicePrimaryCtxRelease_v2(0)\n";
    let outcome = in_file(&format!("{allocate}{release}"));
    assert_eq!((outcome.status, outcome.each("severity")), (0, vec!["note"; 2]));
    insta::assert_snapshot!(outcome.stderr);
    python(allocate).assert_clean("");
    python(&format!("cuda.cuMemFree_v2(alloc(4))\n{release}")).assert_clean("");
    let bounds = ["--checks", "bounds"];
    run_with(|it| it.args(bounds), script(&format!("{allocate}{release}"))).assert_clean("");
}

#[test]
fn python_threads_that_allocate_at_once_each_get_their_line() {
    let outcome = in_file(
        "from threading import Thread\n\
         def work():\n    \
             start()\n    \
             for _ in range(200): cuda.cuMemAlloc_v2(c.byref(u64()), size_t(1))\n\
         threads = [Thread(target=work) for _ in range(4)]\n\
         for step in Thread.start, Thread.join: list(map(step, threads))\n\
         cuda.cuDevicePrimaryCtxReset_v2(0)\n",
    );
    let [leak] = &outcome.findings[..] else { panic!("{}", outcome.stderr) };
    assert_eq!((&leak["count"], &leak["locations"][0]["line"]), (&800.into(), &6.into()));
}

#[test]
fn a_host_that_is_out_of_addresses_says_so() {
    let outcome = python(
        "import resource as r\nr.setrlimit(r.RLIMIT_AS, (4 << 30, 4 << 30))\n\
         print(cuda.cuMemAlloc_v2(c.byref(u64()), size_t(8 << 30)))",
    );
    assert_eq!((outcome.status, &*outcome.stdout), (87, "2\n"));
    assert!(outcome.stderr.contains("the host has run out of memory"), "{}", outcome.stderr);
}

#[test]
fn so_does_one_that_runs_out_while_it_checks_a_kernel() {
    // Each thread writes one byte in every 8, so the checks need far more than the buffer's 256 MiB.
    let outcome = python(
        "import re, resource as r\n\
         module = Module(b'''.version 8.0 .target sm_90 .address_size 64\n\
           .entry spray(.param .u64 to) { .reg .u64 p; .reg .u32 b, t;\n\
             ld.param.u64 p, [to]; mov.u32 b, %ctaid.x; mov.u32 t, %tid.x;\n\
             mad.lo.u32 t, b, 256, t; mad.wide.u32 p, t, 8, p; st.u8 [p], 1; }''')\n\
         x = alloc(256 << 20)\n\
         used = int(re.search(r'VmSize:\\s*(\\d+)', open('/proc/self/status').read())[1]) << 10\n\
         r.setrlimit(r.RLIMIT_AS, (used + (400 << 20),) * 2)\n\
         module.launch('spray', 1 << 17, 256, x)\n\
         print(cuda.cuCtxSynchronize())",
    );
    assert_eq!((outcome.status, &*outcome.stdout), (87, "2\n"), "{}", outcome.stderr);
    assert_eq!(outcome.stderr.matches("the host has run out of memory").count(), 1);
}
