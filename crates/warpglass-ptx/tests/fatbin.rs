//! Made-up fat binaries, sound and damaged. The command's tests read nvcc's own.

use proptest::prelude::*;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use warpglass_ptx::fatbin::{self, Damaged};

const PTX: u8 = 1;
const CUBIN: u8 = 2;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const ONE_ARCHITECTURE: u64 = 0x10_0000;

fn entry(kind: u8, sm: u32, flags: u64, text: &str) -> Vec<u8> {
    let plain = format!("{text}\0").into_bytes();
    let mut stored = match flags & (LZ4 | ZSTD) {
        LZ4 => lz4_flex::block::compress(&plain),
        ZSTD => compress_to_vec(&plain[..], CompressionLevel::Fastest),
        _ => plain.clone(),
    };
    let mut header = vec![0; 72];
    let padded = stored.len().next_multiple_of(8);
    let fields = [
        (0, kind.into()),
        (4, 72),
        (8, padded),
        (16, stored.len()),
        (28, sm as usize),
        (40, flags as usize),
        (56, plain.len()),
    ];
    for (offset, value) in fields {
        header[offset..][..4].copy_from_slice(&(value as u32).to_le_bytes());
    }
    stored.resize(padded, 0);
    [header, stored].concat()
}

/// What `nvcc --concat` makes of the PTX for several architectures.
fn concatenated(flags: u64, name: &str, options: &str, members: &[(u32, &str)]) -> Vec<u8> {
    let words = |fields: &[usize]| -> Vec<u8> {
        fields.iter().flat_map(|&field| (field as u32).to_le_bytes()).collect()
    };
    let padded = |text: &str| {
        let mut bytes = text.as_bytes().to_vec();
        bytes.resize((text.len() + 1).next_multiple_of(8), 0);
        bytes
    };
    let (mut headers, mut texts) = (Vec::new(), Vec::new());
    for &(sm, text) in members {
        let (text, field) = (padded(text), 64 + padded(name).len());
        let start =
            [PTX.into(), texts.len(), text.len(), 0, 0, field, 0, sm as usize, 64, name.len()];
        let end =
            [words(&[0; 6]), padded(name), words(&[field + 8, options.len()]), padded(options)];
        headers.extend([words(&start), end.concat()].concat());
        texts.extend(text);
    }
    let list = [words(&[members.len(), 8 + headers.len()]), headers].concat();
    let mut whole = entry(0, 0, flags, str::from_utf8(&texts).unwrap());
    whole[..8].copy_from_slice(&words(&[0x100, 64 + list.len()]));
    whole.splice(64..72, list);
    whole
}

fn binary(entries: &[Vec<u8>]) -> Vec<u8> {
    let body = entries.concat();
    [&fatbin::MAGIC[..], &[1, 0, 16, 0], &(body.len() as u64).to_le_bytes(), &body].concat()
}

fn for_sm_90(bytes: &[u8]) -> Result<Option<String>, Damaged> {
    fatbin::best_ptx(&fatbin::read(bytes)?.0, 90).map(|entry| entry.text()).transpose()
}

#[test]
fn the_newest_ptx_that_can_run_is_chosen() {
    let mut entries = vec![
        entry(CUBIN, 90, 0, "code"),
        entry(PTX, 100, 0, "too new"),
        entry(PTX, 89, ONE_ARCHITECTURE, "another's"),
    ];
    assert_eq!(for_sm_90(&binary(&entries)), Ok(None));
    for (sm, flags, text) in [(52, 0, "old"), (90, 0, "ours"), (90, ONE_ARCHITECTURE, "ours alone")]
    {
        entries.insert(1, entry(PTX, sm, flags, text));
        assert_eq!(for_sm_90(&binary(&entries)).unwrap().unwrap(), text);
    }
}

#[test]
fn a_size_that_is_too_large_is_refused_without_being_allocated() {
    for (flags, size) in [(LZ4, 1u64 << 30), (ZSTD, 1 << 30), (ZSTD, 1 << 60)] {
        let mut entry = entry(PTX, 90, flags, "short");
        entry[56..64].copy_from_slice(&size.to_le_bytes());
        assert!(for_sm_90(&binary(&[entry])).is_err());
    }
}

fn storage() -> impl Strategy<Value = u64> {
    prop::sample::select(vec![0, LZ4, ZSTD])
}

proptest! {
    #[test]
    fn text_comes_back_whole_or_not_at_all(text in "[ab;\n]{0,300}", flags in storage(), cut: prop::sample::Index) {
        let bytes = binary(&[entry(CUBIN, 90, 0, "code"), entry(PTX, 80, flags, &text)]);
        prop_assert_eq!(for_sm_90(&bytes), Ok(Some(text)));
        prop_assert!(for_sm_90(&bytes[..cut.index(bytes.len())]).is_err());
    }

    #[test]
    fn concatenated_entries_come_apart(
        name in "[a-z]{0,17}", options in "[a-z -]{0,17}", texts: [u8; 3], flags in storage(),
        damage: (prop::sample::Index, u8)
    ) {
        let texts = texts.map(|length| ";".repeat(length.into()));
        let members = [(80, &*texts[0]), (90, &texts[1]), (100, &texts[2])];
        let mut bytes = binary(&[concatenated(flags, &name, &options, &members), entry(CUBIN, 90, 0, "code")]);
        let entries = fatbin::read(&bytes).unwrap().0;
        let read: Vec<_> = entries[..3].iter().map(|it| (it.target.sm, it.text().unwrap())).collect();
        prop_assert_eq!(read, members.map(|(sm, text)| (sm, text.to_owned())));
        prop_assert_eq!(entries.len(), 4);
        *damage.0.get_mut(&mut bytes) = damage.1;
        prop_assert!(for_sm_90(&bytes).ok().flatten().unwrap_or_default().chars().count() < 1000);
    }

    #[test]
    fn damage_never_gives_more_than_was_stored(flags in storage(), damage: Vec<(prop::sample::Index, u8)>) {
        let mut bytes = binary(&[entry(PTX, 80, flags, &"ret;".repeat(50))]);
        for (at, byte) in damage.into_iter().take(3) {
            *at.get_mut(&mut bytes) = byte;
        }
        let text = for_sm_90(&bytes).ok().flatten().unwrap_or_default();
        prop_assert!(text.chars().count() <= 208);
    }
}
