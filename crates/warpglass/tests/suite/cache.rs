//! The cache on disk never gives stale or damaged code.

use std::fs;
use std::path::{Path, PathBuf};

use warpglass::ErrorKind::Compile;
use warpglass::{Device, DeviceType, Source, toolkit};

use crate::support::{answer, in_child, kernel, once, open, refused};

const STORE: &str = "__global__ void k(int* out) { *out = VALUE; }";

/// Runs `body` in a child, with `cache` as its cache folder.
fn with_cache(test: &str, cache: &Path, body: impl FnOnce(&Device)) {
    let nvrtc = toolkit::find().unwrap().library;
    let variables =
        [("WARPGLASS_CACHE_DIR", cache.as_os_str()), ("WARPGLASS_NVRTC", nvrtc.as_os_str())];
    in_child(test, &variables, || body(&open().0));
}

fn entries() -> Vec<PathBuf> {
    let list = |dir: PathBuf| fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    list(toolkit::cache_dir().unwrap().join("kernels")).flat_map(list).collect()
}

#[test]
fn every_change_to_a_header_runs_the_new_code() {
    let cache = tempfile::tempdir().unwrap();
    with_cache("cache::every_change_to_a_header_runs_the_new_code", cache.path(), |device| {
        let root = tempfile::tempdir().unwrap();
        let [early, late] = ["early", "late"].map(|name| root.path().join(name));
        [&early, &late].iter().for_each(|dir| fs::create_dir(dir).unwrap());
        let optional = "#if __has_include(<extra.h>)\n#undef VALUE\n#define VALUE 9\n#endif";
        fs::write(late.join("outer.h"), format!("#include <value.h>\n{optional}\n")).unwrap();
        let source = Source::new(format!("#include <outer.h>\n{STORE}"));
        let source = source.include_dir(&early).option(format!("-I{}", late.display()));
        let check = |expected, why| {
            assert_eq!(answer(device, &source), expected, "{why}");
            assert!(device.compile(&source).unwrap().is_from_cache(), "{why}");
        };

        let header = late.join("value.h");
        fs::write(&header, "#define VALUE 1").unwrap();
        assert!(!device.compile(&source).unwrap().is_from_cache());
        check(1, "at first");
        let modified = fs::metadata(&header).unwrap().modified().unwrap();
        fs::write(&header, "#define VALUE 2").unwrap();
        fs::File::open(&header).unwrap().set_modified(modified).unwrap();
        check(2, "an edit that keeps the size and the time");
        fs::write(early.join("value.h"), "#define VALUE 3").unwrap();
        check(3, "a new header shadows the old");
        fs::remove_file(early.join("value.h")).unwrap();
        check(2, "it no longer does");
        fs::write(early.join("extra.h"), "").unwrap();
        check(9, "an optional header appears");
    });
}

#[test]
fn in_memory_headers_and_options_are_part_of_the_key() {
    let (device, _) = open();
    for value in [1, 2] {
        let source = Source::new(format!("#include \"v.h\"\n{STORE}"));
        assert_eq!(answer(&device, source.header("v.h", format!("#define VALUE {value}"))), value);
        assert_eq!(answer(&device, Source::new(STORE).define("VALUE", value)), value);
    }
}

#[test]
fn a_header_named_by_a_macro_is_never_served_from_the_cache() {
    let (device, _) = open();
    let dir = tempfile::tempdir().unwrap();
    let source = Source::new(format!("#define NAME <v.h>\n#include NAME\n{STORE}"));
    for value in [1, 2] {
        fs::write(dir.path().join("v.h"), format!("#define VALUE {value}")).unwrap();
        assert_eq!(answer(&device, source.clone().include_dir(dir.path())), value);
    }
}

#[test]
fn an_entry_that_is_cut_short_is_compiled_again() {
    let cache = tempfile::tempdir().unwrap();
    with_cache("cache::an_entry_that_is_cut_short_is_compiled_again", cache.path(), |device| {
        let source = Source::new(STORE).define("VALUE", 7);
        device.compile(&source).unwrap();
        let whole: Vec<_> =
            entries().into_iter().map(|path| (fs::read(&path).unwrap(), path)).collect();
        assert_eq!(whole.len(), 2, "the code and the signatures");
        for (bytes, path) in &whole {
            fs::write(path, &bytes[..bytes.len() / 2]).unwrap();
        }
        assert!(!device.compile(&source).unwrap().is_from_cache());
        assert!(device.compile(&source).unwrap().is_from_cache());
        assert_eq!(answer(device, &source), 7);
    });
}

#[test]
fn a_cache_that_cannot_be_written_is_not_an_error() {
    // Not even root can make a folder inside a file.
    let file = tempfile::NamedTempFile::new().unwrap();
    with_cache("cache::a_cache_that_cannot_be_written_is_not_an_error", file.path(), |device| {
        let source = Source::new(STORE).define("VALUE", 7);
        assert_eq!(answer(device, &source), 7);
        assert!(!device.compile(&source).unwrap().is_from_cache());
    });
}

#[test]
fn threads_can_fill_one_entry_at_once() {
    let cache = tempfile::tempdir().unwrap();
    with_cache("cache::threads_can_fill_one_entry_at_once", cache.path(), |device| {
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope
                    .spawn(|| assert_eq!(answer(device, Source::new(STORE).define("VALUE", 7)), 7));
            }
        });
        assert_eq!(entries().len(), 2, "no temporary file is left");
    });
}

#[test]
fn a_struct_is_not_checked_against_a_header_that_has_since_changed() {
    #[derive(Clone, Copy, DeviceType)]
    #[repr(C)]
    struct Size {
        height: i32,
        width: i32,
    }
    let (device, stream) = open();
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("size.h"), "struct Size { int width, height; };").unwrap();
    let source = Source::new("#include <size.h>\n__global__ void k(Size size) {}");
    let k = kernel(&device, source.include_dir(dir.path()));
    fs::write(dir.path().join("size.h"), "struct Size { int height, width; };").unwrap();
    let result = once(&stream, &k, (Size { height: 1, width: 2 },));
    refused(result, Compile, &["changed after it was compiled"]);
}
