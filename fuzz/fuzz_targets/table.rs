//! Any bytes are loaded as a saved table, and as three raw files, or are refused with the table as
//! it was.

#![no_main]

use std::fs;
use std::sync::LazyLock;

use tempfile::TempDir;
use warpglass::table::{Eviction, RawFiles, Table, TableOptions, inspect};
use warpglass::{Device, ErrorKind, Result, Stream, f16};

/// The table suits `version-1.safetensors`, which is the seed.
static SETUP: LazyLock<(Stream, Table<i64, f16>, TempDir)> = LazyLock::new(|| {
    let stream = Device::new_virtual().unwrap().stream();
    let table = Table::new(&stream, TableOptions::new(3, 384).eviction(Eviction::EpochLru));
    (stream, table.unwrap(), tempfile::tempdir().unwrap())
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (stream, table, folder) = &*SETUP;
    let write = |name: &str, bytes: &[u8]| {
        fs::write(folder.path().join(name), bytes).map(|()| folder.path().join(name)).unwrap()
    };
    let check = |load: &dyn Fn() -> Result<()>, most: Option<usize>| {
        let before = table.len(stream).unwrap();
        match (load(), table.len(stream).unwrap()) {
            (Ok(()), len) => assert!(Some(len) <= most),
            (Err(error), len) => assert!(error.kind() == ErrorKind::BadFile && len == before),
        }
    };
    let path = write("saved", bytes);
    check(&|| table.load(stream, &path), inspect(&path).ok().map(|summary| summary.len));

    // This runs kernels, which is slow, so few inputs get it.
    if let [b'r', b'a', b'w', rest @ ..] = bytes {
        let len = rest.len() / 22;
        let (keys, scores) =
            (write("keys", &rest[..8 * len]), write("scores", &rest[8 * len..16 * len]));
        let values = write("values", &rest[16 * len..]);
        let files = RawFiles { keys: &keys, values: &values, scores: &scores };
        check(&|| table.import_raw(stream, files), Some(len));
    }
});
