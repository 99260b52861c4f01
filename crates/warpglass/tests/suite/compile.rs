//! CUDA C++: headers, options, odd files and errors.

use std::fs;

use warpglass::ErrorKind::{Compile, Io, Unsupported};
use warpglass::{LaunchConfig, Source, bf16, f16};

use crate::support::{answer, kernel, open, refused};

const STORE: &str = "__global__ void k(int* out) { *out = VALUE; }";

#[test]
fn headers_macros_and_options_reach_the_compiler() {
    let (device, _) = open();
    let dir = tempfile::TempDir::with_prefix("en-têtes, a=b ").unwrap();
    fs::write(dir.path().join("disk.h"), "#define DISK 20").unwrap();
    fs::write(dir.path().join("first.h"), "#define FIRST 4000").unwrap();
    let source = Source::new(format!("#include \"memory.h\"\n#include <disk.h>\n{STORE}"))
        .header("memory.h", "\u{feff}__device__ consteval int memory() { return 1; }")
        .include_dir(dir.path())
        .define("VALUE", "memory() + DISK + OPTION + FIRST")
        .option("-DOPTION=300")
        .option("--pre-include=first.h")
        .option("--std=c++20");
    assert_eq!(answer(&device, source), 4321);
}

#[test]
fn crlf_byte_order_marks_spaces_and_accents_work() {
    let (device, _) = open();
    let root = tempfile::tempdir().unwrap();
    let dir = root.path().join("mes données (2)");
    fs::create_dir_all(dir.join("en têtes")).unwrap();
    let write = |name: &str, text: &str| {
        fs::write(dir.join(name), format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    };
    write("en têtes/inner.h", "#pragma once\nconstexpr int inner = 40;\n");
    write("en têtes/outer.h", "#include \"inner.h\"\n#define VALUE \\\n inner + 2 // é\n");
    let includes = "#include \"en têtes/outer.h\"\n#include \"en têtes/inner.h\"";
    write("noyau é.cu", &format!("{includes}\n{STORE}\n"));
    assert_eq!(answer(&device, Source::from_file(dir.join("noyau é.cu")).unwrap()), 42);

    write("en têtes/inner.h", "#pragma once\nconstexpr int inner = oops;\n");
    let result = device.compile(Source::from_file(dir.join("noyau é.cu")).unwrap());
    refused(result, Compile, &["mes données (2)/en têtes/inner.h:2:", "oops"]);
}

#[test]
fn templates_over_f16_and_bf16_compute() {
    let (device, stream) = open();
    let source = Source::new(
        "#include <cuda_fp16.h>\n#include <cuda_bf16.h>
         template <class T> __global__ void twice(T* x) { x[threadIdx.x] += x[threadIdx.x]; }",
    );
    let source = source.instantiate("twice<__half>").instantiate("twice<__nv_bfloat16>");
    let (module, config) = (device.compile(source).unwrap(), LaunchConfig::new(1, 2));
    let mut halves = stream.upload(&[1.5, -3.].map(f16::from_f32)).unwrap();
    let mut brains = stream.upload(&[1.5, -3.].map(bf16::from_f32)).unwrap();
    unsafe {
        stream.launch(&module.kernel("twice<__half>").unwrap(), config, (&mut halves,)).unwrap();
        stream
            .launch(&module.kernel("twice<__nv_bfloat16>").unwrap(), config, (&mut brains,))
            .unwrap();
    }
    assert_eq!(stream.download(&halves).unwrap(), [3., -6.].map(f16::from_f32));
    assert_eq!(stream.download(&brains).unwrap(), [3., -6.].map(bf16::from_f32));
}

#[test]
fn cub_can_be_included_and_is_cached() {
    let (device, stream) = open();
    let source = "#include <cub/block/block_reduce.cuh>
        __global__ void total(int* out) {
            int sum = cub::BlockReduce<int, 64>().Sum((int)threadIdx.x);
            if (threadIdx.x == 0) *out = sum;
        }";
    let (total, mut out) = (kernel(&device, source), stream.zeros::<i32>(1).unwrap());
    unsafe { stream.launch(&total, LaunchConfig::new(1, 64), (&mut out,)) }.unwrap();
    assert_eq!(stream.download(&out).unwrap(), [63 * 32]);
    assert!(device.compile(source).unwrap().is_from_cache());
}

#[test]
fn errors_and_warnings_show_the_users_line() {
    let (device, _) = open();
    let source =
        |body| Source::new(format!("\n__global__ void k() {{\n  {body}\n}}")).name("mine.cu");
    assert_eq!(
        device.compile(source("missing = 1;")).unwrap_err().to_string(),
        "mine.cu did not compile\n\
         mine.cu:3: error: identifier \"missing\" is undefined\n    missing = 1;\n    ^"
    );
    refused(device.compile(source(r#"asm("bogus;");"#)), Compile, &["mine.cu:3: error", "'bogus'"]);
    assert!(
        device.compile(source("int idle;")).unwrap().warnings().starts_with("mine.cu:3: warning")
    );
    assert_eq!(device.compile(source("")).unwrap().warnings(), "");
}

#[test]
fn common_mistakes_come_with_the_cure() {
    let (device, _) = open();
    let sized_by_block = "__global__ void k() { __shared__ float s[blockDim.x]; }";
    refused(
        device.compile(sized_by_block),
        Compile,
        &["compile-time constant", "extern __shared__"],
    );
    let too_big = "__global__ void k(int* n) { __shared__ int s[20000]; s[*n] = 1; *n = s[3]; }";
    refused(device.compile(too_big), Compile, &["48 KiB", "shared_bytes"]);
    refused(device.compile("#include <vector>"), Compile, &["kernel.cu:1:", "<cuda/std/cstdint>"]);
    refused(device.compile(Source::new("").instantiate("f<int>")), Compile, &["instantiate"]);
    refused(
        device.compile(Source::new("").option("--fast")),
        Compile,
        &["--fast", "Source::option"],
    );
    refused(device.compile(Source::new("").option("-arch=sm_1")), Compile, &["this device needs"]);
    refused(device.compile(Source::new("").option("-rdc=true")), Unsupported, &["`-rdc=true`"]);
}

#[test]
fn text_that_is_not_a_name_never_becomes_code() {
    let (device, _) = open();
    let source = || Source::new("template <int> __global__ void k() {}");
    refused(
        device.compile(source().instantiate("k<1>); int x = (1")),
        Compile,
        &["cannot instantiate"],
    );
    refused(device.compile(source().define("A B", 1)), Compile, &["cannot define \"A B\""]);
    refused(device.compile(source().define("A", "1\nint x;")), Compile, &["one line"]);
    refused(device.compile("int\0"), Compile, &["NUL byte, at offset 3", "UTF-8"]);
    refused(device.compile(source().name("a\0b")), Compile, &["name holds a NUL"]);
}

#[test]
fn what_is_not_a_source_file_is_refused_at_once() {
    let dir = tempfile::tempdir().unwrap();
    refused(Source::from_file(dir.path().join("absent.cu")), Io, &["absent.cu", "No such file"]);
    refused(Source::from_file(dir.path()), Io, &["not a regular file"]);
    let huge = dir.path().join("huge.cu");
    fs::File::create(&huge).unwrap().set_len(1 << 30).unwrap();
    refused(Source::from_file(huge), Io, &["limit of 256 MiB"]);
}
