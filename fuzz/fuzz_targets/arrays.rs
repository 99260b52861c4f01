//! Any bytes are opened as a `.npy` file and as a safetensors file, or are refused. What opens can be loaded.

#![no_main]

use std::fs;
use std::sync::LazyLock;

use tempfile::NamedTempFile;
use warpglass::array::{Element, Safetensors, Saved};
use warpglass::{Device, ErrorKind, Stream, bf16, f16};

static SETUP: LazyLock<(Stream, NamedTempFile)> =
    LazyLock::new(|| (Device::new_virtual().unwrap().stream(), NamedTempFile::new().unwrap()));

/// Whether `saved` holds `T`s, which must then fit in a file of this size.
fn loads<T: Element>(saved: &Saved, size: usize) -> bool {
    match saved.load::<T>(&SETUP.0) {
        Ok(array) => assert!(array.shape() == saved.shape() && array.len() * size_of::<T>() < size),
        Err(error) if error.kind() == ErrorKind::BadFile => return false,
        Err(error) => panic!("{error}"),
    }
    true
}

fn check(saved: &Saved, size: usize) {
    macro_rules! each {
        ($($element:ty)*) => { [$(loads::<$element>(saved, size)),*] };
    }
    let loaded = each!(bool u8 i8 u16 i16 u32 i32 u64 i64 f16 bf16 f32 f64);
    assert!(loaded.iter().filter(|&&it| it).count() <= 1, "{saved:?} has two types");
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = &SETUP.1;
    fs::write(file, bytes).unwrap();
    match Saved::open_npy(file) {
        Ok(saved) => check(&saved, bytes.len()),
        Err(error) => assert_eq!(error.kind(), ErrorKind::BadFile),
    }
    match Safetensors::open(file) {
        Ok(all) => all.names().for_each(|name| check(all.get(name).unwrap(), bytes.len())),
        Err(error) => assert_eq!(error.kind(), ErrorKind::BadFile),
    }
});
