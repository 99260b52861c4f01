//! Code that a program compiles, links or unpacks while it runs.

use std::fs;

use crate::support::{Outcome, cuda_headers, fixture, run_with};

/// Runs one of the cases in `programs/linking.py`, in a folder of its own.
fn case(name: &str) -> Outcome {
    let (folder, script) = (tempfile::tempdir().unwrap(), fixture("programs/linking.py"));
    run_with(|command| command.current_dir(&folder), ["python3", script.to_str().unwrap(), name])
}

#[test]
fn ptx_objects_archives_and_fat_binaries_are_linked() {
    case("every_kind_of_input").assert_clean("[42, 42, 42, 42]\n");
}

#[test]
fn a_link_that_cannot_be_made_says_why_in_its_log() {
    let outcome = case("failed_links");
    insta::assert_snapshot!(outcome.stdout);
    assert_eq!(outcome.each("kind"), ["api-misuse", "api-misuse", "unsupported"]);
}

#[test]
fn a_cubin_from_nvrtc_runs_and_quotes_source_that_was_never_in_a_file() {
    let outcome = case("cubin_from_a_string");
    let at = &outcome.findings[0]["locations"][0];
    assert_eq!((at["file"].as_str(), at["line"].as_u64()), (Some("in memory.cu"), Some(3)));
    assert!(outcome.stderr.contains("x[1] = 2; // \"ünïcode\" \\ and */"), "{}", outcome.stderr);
}

/// Neither `dlsym`'s idea of its caller nor a question about what is loaded may change.
#[test]
fn a_program_linked_against_nvrtc_gets_ptx_and_an_honest_dlsym() {
    let source = r#"
        #define _GNU_SOURCE
        #include <dlfcn.h>
        #include <stdio.h>
        #include <string.h>
        #include <nvrtc.h>
        int main() {
            static char code[1 << 16];
            const char* options[] = {"-arch=sm_90"};
            nvrtcProgram program;
            nvrtcCreateProgram(&program, "__global__ void k() {}", 0, 0, 0, 0);
            if (nvrtcCompileProgram(program, 1, options) || nvrtcGetCUBIN(program, code)) return 1;
            printf("%d %d", !!strstr(code, ".loc"), !!dlsym(RTLD_NEXT, "cuInit"));
            printf(" %d", !!dlsym(RTLD_DEFAULT, "nvrtcGetPTX"));
            printf(" %d\n", !!dlsym(RTLD_DEFAULT, "__nvJitLinkCreate_13_0"));
        }
    "#;
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("main.c"), source).unwrap();
    let script = "for libraries in -lnvrtc '-lcuda -lnvrtc' '-lnvrtc -lcuda'; do \
                  cc main.c -I \"$HEADERS\" -Wl,--as-needed $libraries -ldl && ./a.out; done";
    run_with(|it| it.current_dir(&folder).env("HEADERS", cuda_headers()), ["sh", "-c", script])
        .assert_clean(&"1 1 1 0\n".repeat(3));
}
