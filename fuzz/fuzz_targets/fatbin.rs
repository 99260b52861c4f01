//! Any bytes are read as a fat binary, each of whose entries expands or is refused, or are refused.

#![no_main]

use warpglass_ptx::fatbin;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok((entries, after)) = fatbin::read(bytes) else { return };
    assert_eq!(fatbin::length(bytes), Ok((bytes.len() - after.len()) as u64));
    assert!(fatbin::best_ptx(&entries, 90).is_none_or(|entry| entry.target.sm <= 90));
    for text in entries.iter().filter_map(|entry| entry.text().ok()) {
        assert!(!text.contains('\0'));
    }
});
