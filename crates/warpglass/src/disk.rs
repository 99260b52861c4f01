//! Reading a file piece by piece, and replacing a file all at once.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{Error, ErrorKind, Result};

/// About how much is held at once, on the host and on the device.
pub const PIECE_BYTES: usize = 16 << 20;

/// A file that is being read. It stays the same file if another is renamed over it.
#[derive(Debug)]
pub struct Input {
    pub file: File,
    pub path: PathBuf,
    pub size: u64,
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        // Opening a pipe could wait for ever.
        let open = || match fs::metadata(path)?.is_file() {
            true => File::open(path).and_then(|file| Ok((file.metadata()?.len(), file))),
            false => Err(io::Error::other("it is not a regular file")),
        };
        let (size, file) = open().map_err(|error| unreadable(path, &error))?;
        Ok(Self { file, path: path.into(), size })
    }

    pub fn read(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        self.file.read_exact_at(bytes, offset).map_err(|error| unreadable(&self.path, &error))
    }

    pub fn refuse(&self, cause: &str, help: &str) -> Error {
        Error::new(ErrorKind::BadFile, format!("cannot load {}: {cause}", self.path.display()))
            .with_help(help)
    }
}

fn unreadable(path: &Path, error: &io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("cannot read {}: {error}", path.display()))
        .with_help("check the path and its permissions")
}

/// A file that takes the place of another once it is whole. If it is dropped first, it is removed.
pub struct Output {
    file: NamedTempFile,
    path: PathBuf,
}

impl Output {
    pub fn create(path: &Path) -> Result<Self> {
        // A link is to go on leading to the file.
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path));
        let create = |path: PathBuf| {
            let old = fs::metadata(&path).ok();
            let (Some(folder), true) =
                (path.parent(), old.as_ref().is_none_or(|old| old.is_file()))
            else {
                return Err(io::Error::other("it is not a regular file"));
            };
            let mut builder = tempfile::Builder::new();
            builder
                .prefix(".warpglass-")
                .suffix(".partial")
                .permissions(Permissions::from_mode(0o666));
            let file = builder.tempfile_in(folder)?;
            old.map_or(Ok(()), |old| file.as_file().set_permissions(old.permissions()))?;
            Ok(Self { file, path })
        };
        target.and_then(create).map_err(|error| unwritable(path, &error))
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.file
            .as_file()
            .write_all_at(bytes, offset)
            .map_err(|error| unwritable(&self.path, &error))
    }

    pub fn are_distinct([a, b, c]: &[Self; 3]) -> bool {
        a.path != b.path && b.path != c.path && c.path != a.path
    }

    /// Puts each in its place, once all of them are on the disk.
    pub fn commit<const N: usize>(outputs: [Self; N]) -> Result<()> {
        for Self { file, path } in &outputs {
            file.as_file().sync_all().map_err(|error| unwritable(path, &error))?;
        }
        for Self { file, path } in outputs {
            file.persist(&path).map_err(|failure| unwritable(&path, &failure.error))?;
            // The new file is in place. Not every file system can also make that last at once.
            let _ = path.parent().map(|folder| File::open(folder)?.sync_all());
        }
        Ok(())
    }
}

fn unwritable(path: &Path, error: &io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("cannot write {}: {error}", path.display()))
        .with_help("check the folder and its free space; any earlier file there is as it was")
}
