//! A file that is being read.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::{Error, ErrorKind, Result};

/// It stays the same file if another is renamed over it.
#[derive(Debug)]
pub struct Input {
    pub file: File,
    pub path: PathBuf,
    pub size: u64,
    modified: SystemTime,
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            // Opening a pipe could wait for ever.
            if !fs::metadata(path)?.is_file() {
                return Err(io::Error::other("it is not a regular file"));
            }
            let file = File::open(path)?;
            let (size, modified) = stamp(&file)?;
            Ok(Self { file, path: path.into(), size, modified })
        };
        open().map_err(|error| unreadable(path, &error))
    }

    pub fn read(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        self.file.read_exact_at(bytes, offset).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => self.changed(),
            _ => unreadable(&self.path, &error),
        })
    }

    /// Refuses a file that has been written since it was opened, as what was read may be of two versions.
    pub fn check_unchanged(&self) -> Result<()> {
        let now = stamp(&self.file).map_err(|error| unreadable(&self.path, &error))?;
        if now == (self.size, self.modified) { Ok(()) } else { Err(self.changed()) }
    }

    pub fn changed(&self) -> Error {
        self.refuse(
            "it changed while it was being read",
            "let its writer finish, and open it again",
        )
    }

    pub fn refuse(&self, cause: &str, help: &str) -> Error {
        Error::new(ErrorKind::BadFile, format!("cannot load {}: {cause}", self.path.display()))
            .with_help(help)
    }
}

fn stamp(file: &File) -> io::Result<(u64, SystemTime)> {
    let metadata = file.metadata()?;
    Ok((metadata.len(), metadata.modified()?))
}

fn unreadable(path: &Path, error: &io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("cannot read {}: {error}", path.display()))
        .with_help("check the path and its permissions")
}

/// Refuses a file whose size is not what its header says.
pub fn check_size(size: u64, expected: u128) -> Result<(), String> {
    let fault = if expected > size.into() { "cut short" } else { "too long" };
    match expected == size.into() {
        true => Ok(()),
        false => Err(format!("it is {fault}, with {size} bytes where its header says {expected}")),
    }
}
