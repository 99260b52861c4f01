use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use safetensors::{Dtype, SafeTensors};
use warpglass::ErrorKind::{BadFile, Io};
use warpglass::table::{Eviction, Table, TableOptions, inspect};
use warpglass::{Result, Stream, bytes_of, f16};

use crate::support::{in_child, refused};
use crate::values::Noise;
use crate::{contents, stream};

type Small = Table<i64, f16>;

fn options(capacity: usize) -> TableOptions {
    TableOptions::new(3, capacity).eviction(Eviction::EpochLru).initial_capacity(0)
}

/// Has been given the keys from -100 up to `end`, in epoch 7.
fn filled(stream: &Stream, capacity: usize, end: i64) -> Result<Small> {
    let table = Table::new(stream, options(capacity))?;
    let keys = Vec::from_iter(-100..end);
    let rows = keys.iter().flat_map(|&key| [key as f32, 0.5, -1.].map(f16::from_f32));
    table.set_epoch(stream, 7)?;
    table.insert_or_assign(
        stream,
        &stream.upload(&keys)?,
        &stream.upload(&Vec::from_iter(rows))?,
    )?;
    Ok(table)
}

#[test]
fn a_full_table_comes_back_whole_and_goes_on_as_it_would_have() -> Result<()> {
    let (stream, folder) = (stream(1), tempfile::tempdir().unwrap());
    let (table, path) = (filled(&stream, 640, 2000)?, folder.path().join("table.safetensors"));
    table.save(&stream, &path)?;
    let summary = inspect(&path)?;
    assert_eq!((&*summary.value_type, summary.len, summary.dimension), ("F16", 640, 3));
    let copies = [filled(&stream, 640, -90)?, Small::new(&stream, options(3 * 640))?];
    copies.iter().try_for_each(|copy| copy.load(&stream, &path))?;
    assert!(contents(&copies[1], &stream)? == contents(&table, &stream)?);
    for table in [&table, &copies[0]] {
        table.insert_or_assign(&stream, &stream.upload(&[5000, 5001])?, &stream.zeros(6)?)?;
    }
    assert!(contents(&copies[0], &stream)? == contents(&table, &stream)?);

    table.clear(&stream).and(table.save(&stream, &path)).and(copies[0].load(&stream, &path))?;
    assert!(copies[0].is_empty(&stream)?);
    Ok(())
}

#[test]
fn a_table_of_several_pieces_comes_back_whole() -> Result<()> {
    const WIDE: usize = 1 << 16;
    let (stream, file) = (stream(0), tempfile::NamedTempFile::new().unwrap());
    let [table, copy] =
        [(); 2].map(|()| Table::<u64, u32>::new(&stream, TableOptions::new(WIDE, 128)).unwrap());
    let values = stream.upload(&Vec::from_iter(0..70 * WIDE as u32))?;
    table.insert_or_assign(&stream, &stream.upload(&Vec::from_iter(0..70))?, &values)?;
    table.save(&stream, file.path()).and(copy.load(&stream, file.path()))?;
    assert!(contents(&copy, &stream)? == contents(&table, &stream)?);
    Ok(())
}

#[test]
fn the_safetensors_library_reads_it_and_may_write_it_again() -> Result<()> {
    let (stream, file) = (stream(0), tempfile::NamedTempFile::new().unwrap());
    let table = filled(&stream, 128, -99)?;
    table.save(&stream, file.path())?;
    let bytes = fs::read(file.path()).unwrap();
    let tensors = SafeTensors::deserialize(&bytes).unwrap();
    let [keys, scores, values] =
        ["keys", "scores", "values"].map(|name| tensors.tensor(name).unwrap());
    assert_eq!((keys.dtype(), keys.data()), (Dtype::I64, &(-100i64).to_le_bytes()[..]));
    assert_eq!((scores.dtype(), scores.data()), (Dtype::U64, &(7u64 << 32 | 1).to_le_bytes()[..]));
    assert_eq!(
        (values.shape(), values.data()),
        (&[1, 3][..], &*bytes_of(&[-100., 0.5, -1.].map(f16::from_f32)))
    );

    let metadata = SafeTensors::read_metadata(&bytes).unwrap().1.metadata().clone();
    safetensors::serialize_to_file(tensors.tensors(), metadata, file.path()).unwrap();
    let copy = Small::new(&stream, options(128))?;
    copy.load(&stream, file.path())?;
    assert!(contents(&copy, &stream)? == contents(&table, &stream)?);
    Ok(())
}

/// It is of a full table, so it also pins the hash.
#[test]
fn a_file_of_version_1_loads() -> Result<()> {
    let (stream, file) = (stream(0), tempfile::NamedTempFile::new().unwrap());
    fs::write(file.path(), include_bytes!("version-1.safetensors")).unwrap();
    let table = Small::new(&stream, options(384))?;
    table.load(&stream, file.path())?;
    let all = contents(&table, &stream)?;
    assert_eq!(all.len(), 384);
    for (key, row, score) in all {
        assert_eq!((row, score), ([key as f32, 0.5, -1.].map(f16::from_f32).to_vec(), 7 << 32 | 1));
    }
    Ok(())
}

#[test]
fn a_damaged_or_mismatched_file_is_refused_and_changes_nothing() -> Result<()> {
    let (stream, file) = (stream(0), tempfile::NamedTempFile::new().unwrap());
    let (path, good) = (file.path(), include_bytes!("version-1.safetensors").to_vec());
    let table = filled(&stream, 384, -95)?;
    let before = contents(&table, &stream)?;
    let load = |bytes: &[u8]| fs::write(path, bytes).map(|()| table.load(&stream, path)).unwrap();
    let edited = |from: &str, to: &str| {
        let at = good.windows(from.len()).position(|part| part == from.as_bytes()).unwrap();
        load(&[&good[..at], to.as_bytes(), &good[at + to.len()..]].concat())
    };
    refused(load(&[]), BadFile, &["only 0 bytes"]);
    refused(load(b"key,value\n1,2\n"), BadFile, &["a header of", "is the most"]);
    refused(load(b"\x93NUMPY\x01\0\x76\0{"), BadFile, &["is a `.npy` file"]);
    refused(load(&good[..100]), BadFile, &["ends within its header"]);
    refused(load(&good[..good.len() - 1]), BadFile, &["cut short"]);
    refused(load(&[&good[..], &[0]].concat()), BadFile, &["too long"]);
    refused(
        load(&[&good[..good.len() - 1], &[0]].concat()),
        BadFile,
        &["values do not match their checksum"],
    );
    refused(edited(r#""version":"1""#, r#""version":"2""#), BadFile, &["format version 2"]);
    refused(edited(r#""epoch":"7""#, r#""epoch":"8""#), BadFile, &["header does not match"]);
    refused(edited("warpglass-table", "something-else!"), BadFile, &["is a safetensors file, but"]);
    let mut noise = Noise(1);
    for _ in 0..2000 {
        let (mut bytes, within) = (good.clone(), [450, good.len()][noise.below(2)]);
        bytes[noise.below(within)] ^= 1 << noise.below(8);
        // A change that JSON or a number makes nothing of, such as a letter's case, is no damage.
        if fs::write(path, &bytes).is_ok() && inspect(path).is_err() {
            refused(table.load(&stream, path), BadFile, &[]);
        } else {
            assert!(bytes.eq_ignore_ascii_case(&good) && bytes[500..] == good[500..]);
        }
    }
    refused(table.load(&stream, path.parent().unwrap()), Io, &["not a regular file"]);
    assert!(contents(&table, &stream)? == before);

    fs::write(path, &good).unwrap();
    let load = |options| Small::new(&stream, options)?.load(&stream, path);
    refused(load(options(256)), BadFile, &["384 keys do not all fit", "256 slots"]);
    refused(
        load(TableOptions::new(3, 384)),
        BadFile,
        &["eviction is EpochLru, but the table's is Lru"],
    );
    refused(load(TableOptions::new(4, 384)), BadFile, &["dimension is 3, but the table's is 4"]);
    refused(
        Table::<u64, f16>::new(&stream, options(384))?.load(&stream, path),
        BadFile,
        &["key type is I64"],
    );
    refused(
        Table::<i64, i16>::new(&stream, options(384))?.load(&stream, path),
        BadFile,
        &["value type is F16"],
    );
    Ok(())
}

/// With a limit on the size of files, so that a write kills the process or, as on a full disk, fails.
fn save_past_a_limit(path: &Path, survives: bool) -> Result<()> {
    let stream = stream(0);
    let table = filled(&stream, 2048, 900)?;
    table.save(&stream, path.with_extension("whole"))?;
    fs::remove_file(path.with_extension("whole")).unwrap();
    unsafe {
        libc::signal(libc::SIGXFSZ, if survives { libc::SIG_IGN } else { libc::SIG_DFL });
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 12_000, rlim_max: 12_000 });
    }
    table.save(&stream, path)
}

#[test]
fn a_save_that_fails_or_is_killed_leaves_the_old_file() {
    const NAME: &str = "files::a_save_that_fails_or_is_killed_leaves_the_old_file";
    let folder = tempfile::tempdir().unwrap();
    let path = std::env::var_os("TABLE_FILE").map_or(folder.path().join("table"), Into::into);
    if std::env::var_os("TABLE_FILE").is_none() {
        fs::write(&path, "old").unwrap();
    }
    let survives = std::env::var_os("TABLE_DIES").is_none();
    let save =
        || refused(save_past_a_limit(&path, survives), Io, &["cannot write", "is as it was"]);
    let Some(_) = in_child(NAME, &[("TABLE_FILE", path.as_os_str())], save) else { return };
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);

    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    child.args([NAME, "--exact"]).env("TABLE_FILE", &path).env("TABLE_DIES", "1");
    let output =
        child.env("WARPGLASS_TEST_CHILD", "1").env("TMPDIR", folder.path()).output().unwrap();
    assert_eq!(output.status.signal(), Some(libc::SIGXFSZ));
    assert_eq!(fs::read(&path).unwrap(), b"old");

    let is_partial = |entry: &fs::DirEntry| entry.path().extension() == Some("partial".as_ref());
    let partials = || fs::read_dir(folder.path()).unwrap().flatten().filter(is_partial).count();
    assert_eq!(partials(), 1);
    let stream = stream(0);
    filled(&stream, 128, 0).unwrap().save(&stream, folder.path().join("another")).unwrap();
    assert_eq!(partials(), 0);
}
