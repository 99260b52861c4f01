//! A load replaces all of a table's entries or none.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use warpglass::ErrorKind::{BadFile, Io, OutOfMemory};
use warpglass::table::{RawFiles, Table, TableOptions};
use warpglass::{Device, Result, Stream};

use crate::{contents, stream};

fn holding(stream: &Stream, options: TableOptions, keys: &[u64]) -> Result<Table<u64, u8>> {
    let table = Table::new(stream, options)?;
    let rows = stream.upload(&vec![1; keys.len() * table.dimension()])?;
    table.insert_or_assign(stream, &stream.upload(keys)?, &rows).map(|()| table)
}

/// Runs `work` while another thread keeps damaging a file's end, in either way, and mending it.
fn while_changing<R>(path: &Path, work: impl FnOnce() -> R) -> R {
    let (file, is_done) = (File::options().write(true).open(path).unwrap(), AtomicBool::new(false));
    let last = file.metadata().unwrap().len() - 1;
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                for damage in [&|| file.set_len(last), &|| file.write_all_at(&[2], last)]
                    as [&dyn Fn() -> _; 2]
                {
                    damage().unwrap();
                    std::thread::yield_now();
                    file.write_all_at(&[1], last).unwrap();
                    std::thread::yield_now();
                }
            }
        });
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        is_done.store(true, Ordering::Relaxed);
        outcome.unwrap()
    })
}

#[test]
fn a_file_that_changes_while_it_is_read_leaves_the_old_entries_or_the_new() -> Result<()> {
    let (stream, folder, options) =
        (stream(0), tempfile::tempdir().unwrap(), TableOptions::new(4, 128));
    let [saved, keys, values, scores] =
        ["saved", "keys", "values", "scores"].map(|name| folder.path().join(name));
    let files = RawFiles { keys: &keys, values: &values, scores: &scores };
    let source = holding(&stream, options, &[7, 8])?;
    source.save(&stream, &saved).and(source.export_raw(&stream, files))?;
    for (path, round) in [&saved, &values].into_iter().flat_map(|path| [path; 40]).zip(0..) {
        let table = holding(&stream, options, &[1, 2, 3][..round % 4])?;
        let before = contents(&table, &stream)?;
        let outcome = while_changing(path, || match *path == saved {
            true => table.load(&stream, path),
            false => table.import_raw(&stream, files),
        });
        let after = contents(&table, &stream)?;
        match outcome {
            Ok(()) => assert_eq!(Vec::from_iter(after.iter().map(|entry| entry.0)), [7, 8]),
            Err(error) => {
                assert!(matches!(error.kind(), BadFile | Io) && after == before, "{error}")
            }
        }
    }
    Ok(())
}

#[test]
fn a_load_with_little_memory_succeeds_or_changes_nothing() -> Result<()> {
    // Filling a real GPU would fail other tests. A virtual one takes no memory that is not touched.
    let (stream, file) = (Device::new_virtual()?.stream(), tempfile::NamedTempFile::new().unwrap());
    let options = TableOptions::new(1024, 512);
    let source = holding(&stream, options, &Vec::from_iter(0..200))?;
    source.save(&stream, file.path())?;
    // The rows of a second table would take 524,288 bytes.
    for (room, fits) in [(0, false), (100_000, false), (400_000, true), (780_000, true)] {
        let table = holding(&stream, options, &[1000])?;
        let expected = contents(if fits { &source } else { &table }, &stream)?;
        let rest = stream.alloc::<u8>(stream.device().memory_usage()?.free - room)?;
        match table.load(&stream, file.path()) {
            Ok(()) => assert!(fits),
            Err(error) => assert!(!fits && matches!(error.kind(), OutOfMemory { .. }), "{error}"),
        }
        drop(rest);
        assert!(contents(&table, &stream)? == expected);
    }
    Ok(())
}

#[test]
fn a_graph_sees_what_was_loaded_after_its_capture() -> Result<()> {
    let (stream, file) = (stream(1), tempfile::NamedTempFile::new().unwrap());
    let options = TableOptions::new(1, 4096);
    holding(&stream, options, &[7])?.save(&stream, file.path())?;
    let table = holding(&stream, options, &[1])?;
    let (keys, mut found) = (stream.upload(&[1, 7])?, stream.alloc(2)?);
    let graph = stream.device().capture(|inside| table.contains(inside, &keys, &mut found))?;
    table.load(&stream, file.path())?;
    stream.replay(&graph)?;
    assert_eq!((stream.download(&found)?, table.capacity()), (vec![0, 1], 4096));
    Ok(())
}
