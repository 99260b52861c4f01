//! HierarchicalKV's three files.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use warpglass::ErrorKind::{BadFile, InvalidUse, Unsupported};
use warpglass::table::{RawFiles, Table, TableOptions};
use warpglass::{Result, Stream, bytes_of};

use crate::support::refused;
use crate::{contents, stream};

#[test]
fn raw_files_are_three_plain_arrays() -> Result<()> {
    let (stream, folder) = (stream(2), tempfile::tempdir().unwrap());
    let [keys, values, scores] = ["keys", "values", "scores"].map(|name| folder.path().join(name));
    let files = RawFiles { keys: &keys, values: &values, scores: &scores };
    fs::write(&keys, bytes_of(&[-5i64, 8])).unwrap();
    fs::write(&values, bytes_of(&[1f32, 2., 3., 4.])).unwrap();
    fs::write(&scores, bytes_of(&[1u64 << 60, 5])).unwrap();
    let [table, copy] =
        [(); 2].map(|()| Table::<i64, f32>::new(&stream, TableOptions::new(2, 1000)).unwrap());
    table.import_raw(&stream, files)?;
    table.assign_scores(&stream, &stream.upload(&[8])?)?;
    let expected = [(-5, vec![1., 2.], 1 << 60), (8, vec![3., 4.], (1 << 60) + 1)];
    assert_eq!(contents(&table, &stream)?, expected);
    table.export_raw(&stream, files).and(copy.import_raw(&stream, files))?;
    assert_eq!(contents(&copy, &stream)?, expected);

    fs::write(&values, [0; 12]).unwrap();
    refused(
        copy.import_raw(&stream, files),
        BadFile,
        &["values: it has 12 bytes, and not 8 for each of 2 keys"],
    );
    assert_eq!(contents(&copy, &stream)?, expected);
    Ok(())
}

fn files_in(folder: &Path) -> RawFiles<PathBuf> {
    let [keys, values, scores] = ["keys", "values", "scores"].map(|name| folder.join(name));
    RawFiles { keys, values, scores }
}

/// Each key's row is the key.
fn holding(stream: &Stream, keys: &[i64]) -> Result<Table<i64, i64>> {
    let (table, keys) = (Table::new(stream, TableOptions::new(1, 128))?, stream.upload(keys)?);
    table.insert_or_assign(stream, &keys, &keys).map(|()| table)
}

/// The only key in the files, which must have its own row.
fn imported(stream: &Stream, folder: &Path) -> Result<i64> {
    let table = holding(stream, &[])?;
    table.import_raw(stream, files_in(folder))?;
    let [(key, row, _)] = &contents(&table, stream)?[..] else { panic!("there is not one key") };
    assert_eq!(row, &[*key], "the key has another's row");
    Ok(*key)
}

#[test]
fn keys_that_hierarchicalkv_would_drop_are_refused_by_name() -> Result<()> {
    let (stream, folder) = (stream(0), tempfile::tempdir().unwrap());
    holding(&stream, &[-5])?.export_raw(&stream, files_in(folder.path()))?;
    let export = |keys| holding(&stream, keys)?.export_raw(&stream, files_in(folder.path()));
    refused(export(&[3, -1, -5, -4]), Unsupported, &["HierarchicalKV", "[-4, -1]", "`erase`"]);
    refused(export(&[-2, -3]), Unsupported, &["[-3, -2]"]);

    let unsigned = Table::<u64, u8>::new(&stream, TableOptions::new(1, 128))?;
    unsigned.insert_or_assign(&stream, &stream.upload(&[u64::MAX])?, &stream.zeros(1)?)?;
    let outcome = unsigned.export_raw(&stream, files_in(folder.path()));
    refused(outcome, Unsupported, &["[18446744073709551615]"]);
    assert_eq!(imported(&stream, folder.path())?, -5);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
    Ok(())
}

#[test]
fn one_new_file_under_two_spellings_is_refused() -> Result<()> {
    let (stream, folder) = (stream(0), tempfile::tempdir().unwrap());
    fs::create_dir(folder.path().join("below")).unwrap();
    let files = RawFiles { scores: folder.path().join("below/../keys"), ..files_in(folder.path()) };
    refused(holding(&stream, &[1])?.export_raw(&stream, files), InvalidUse, &["one path twice"]);
    Ok(())
}

/// Has the kernel kill this process as soon as so many names have left the folder, by a rename or a removal.
fn die_after(steps: usize, folder: &Path) -> File {
    static LEFT: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn count(_: i32) {
        if LEFT.fetch_sub(1, Ordering::Relaxed) == 1 {
            unsafe { libc::raise(libc::SIGKILL) };
        }
    }
    // From <fcntl.h>. The signal goes to this thread, which so takes no further step.
    let (f_setown_ex, f_owner_tid, dn_delete, dn_multishot) = (15, 0, 8, i32::MIN);
    let folder = File::open(folder).unwrap();
    LEFT.store(steps, Ordering::Relaxed);
    unsafe {
        libc::signal(libc::SIGIO, count as *const () as usize);
        assert_eq!(libc::fcntl(folder.as_raw_fd(), libc::F_NOTIFY, dn_delete | dn_multishot), 0);
        assert_eq!(libc::fcntl(folder.as_raw_fd(), f_setown_ex, &[f_owner_tid, libc::gettid()]), 0);
    }
    folder
}

#[test]
fn an_export_that_is_killed_at_any_step_leaves_the_old_entries_or_the_new() -> Result<()> {
    const NAME: &str =
        "raw::an_export_that_is_killed_at_any_step_leaves_the_old_entries_or_the_new";
    let stream = stream(0);
    if let (Ok(folder), Ok(steps)) = (std::env::var("RAW_FOLDER"), std::env::var("RAW_STEPS")) {
        let (folder, table) = (Path::new(&folder), holding(&stream, &[steps.parse().unwrap()])?);
        let _watch = die_after(steps.parse().unwrap(), folder);
        return table.export_raw(&stream, files_in(folder));
    }
    // Each export meets whatever the one before has left, or else a clean folder.
    for starts_clean in [true, false] {
        let (folder, mut held) = (tempfile::tempdir().unwrap(), 0);
        let RawFiles { keys, values, .. } = files_in(folder.path());
        for steps in 1.. {
            if starts_clean || steps == 1 {
                holding(&stream, &[held])?.export_raw(&stream, files_in(folder.path()))?;
                assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
            }
            let mut child = Command::new(std::env::current_exe().unwrap());
            child.args([NAME, "--exact"]).env("RAW_FOLDER", folder.path());
            let status = child.env("RAW_STEPS", steps.to_string()).output().unwrap().status;
            let key = imported(&stream, folder.path())?;
            assert!(key == held || key == steps);
            // What HierarchicalKV would read.
            assert!(fs::read(&keys).ok().is_none_or(|keys| keys == fs::read(&values).unwrap()));
            held = key;
            if status.signal() != Some(libc::SIGKILL) {
                assert!(status.success() && key == steps && steps > 3);
                assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
                break;
            }
        }
    }
    Ok(())
}

#[test]
fn exports_and_imports_at_the_same_time_never_mix_their_files() -> Result<()> {
    let (stream, folder) = (&stream(1), tempfile::tempdir().unwrap());
    let folder = folder.path();
    holding(stream, &[0])?.export_raw(stream, files_in(folder))?;
    std::thread::scope(|scope| {
        for key in 1..4 {
            scope.spawn(move || {
                let table = holding(stream, &[key]).unwrap();
                for _ in 0..10 {
                    table.export_raw(stream, files_in(folder)).unwrap();
                    assert_ne!(imported(stream, folder).unwrap(), 0);
                }
            });
        }
    });
    assert_eq!(fs::read_dir(folder).unwrap().count(), 3);
    Ok(())
}
