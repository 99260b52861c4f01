//! A file that takes the place of another once it is whole.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind::NotFound};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, fchown};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use xattr::FileExt as _;

use super::partial;
use crate::{Error, ErrorKind, Result};

const ACCESS_LIST: &str = "system.posix_acl_access";

/// If it is dropped before it is committed, it is removed.
pub struct Output {
    file: NamedTempFile,
    path: PathBuf,
}

impl Output {
    pub fn create(path: &Path) -> Result<Self> {
        let failed = |error| unwritable(path, &error);
        let target = resolve(path).map_err(failed)?;
        let old = match fs::metadata(&target) {
            Err(error) if error.kind() == NotFound => None,
            old => Some(old.map_err(failed)?),
        };
        // A rename asks nothing of the file that it replaces. One that is another user's is refused below.
        if old.as_ref().is_some_and(|old| old.mode() & 0o200 == 0) {
            return Err(refuse(path, "it is read-only", "`chmod u+w` it, or save to another path"));
        }
        let mode = if old.is_some() { 0o600 } else { 0o666 };
        let file = partial::create(folder_of(&target), mode).map_err(failed)?;
        let output = Self { file, path: target };
        old.map_or(Ok(()), |old| output.inherit(&old)).map(|()| output)
    }

    /// Takes the old file's owner, group, extended attributes and mode.
    fn inherit(&self, old: &Metadata) -> Result<()> {
        let (file, path, (user, group)) = (self.file.as_file(), &self.path, (old.uid(), old.gid()));
        let failed = |error| unwritable(path, &error);
        let new = file.metadata().map_err(failed)?;
        if (new.uid(), new.gid()) != (user, group) {
            fchown(file, Some(user), Some(group)).map_err(|error| {
                let cause = format!(
                    "a new file cannot be given its user {user} and group {group}: {error}"
                );
                refuse(path, &cause, "remove it first, or save to another path; it is as it was")
            })?;
        }
        // The folder may have given it one.
        let _ = file.remove_xattr(ACCESS_LIST);
        // Some file systems have none, and some attributes are the system's to set.
        for name in xattr::list(path).into_iter().flatten() {
            let value = xattr::get(path, &name);
            let copied = value.and_then(|value| file.set_xattr(&name, &value.unwrap_or_default()));
            if name == ACCESS_LIST {
                copied.map_err(failed)?;
            }
        }
        file.set_permissions(old.permissions()).map_err(failed)
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let written = self.file.as_file().write_all_at(bytes, offset);
        written.map_err(|error| unwritable(&self.path, &error))
    }

    /// Puts it in its place, once it is on the disk.
    pub fn commit(self) -> Result<()> {
        let path = self.path.clone();
        self.persist(&path)
    }

    /// The same, under another name in its folder.
    pub(super) fn persist(self, name: &Path) -> Result<()> {
        let Self { file, path } = self;
        let persisted = file.as_file().sync_all().and_then(|()| Ok(file.persist(name)?));
        persisted.map(|_| sync_folder(name)).map_err(|error| unwritable(&path, &error))
    }
}

/// Where the regular file that a path names is, or would be made: at the end of any symbolic links.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    let irregular = || io::Error::other("it is not a regular file");
    let mut path = std::path::absolute(path)?;
    // The system refuses a chain of links that is too long or has no end.
    loop {
        match fs::metadata(&path) {
            Ok(found) if !found.is_file() => return Err(irregular()),
            Err(error) if error.kind() != NotFound => return Err(error),
            _ => {}
        }
        let name =
            path.file_name().filter(|it| path.as_os_str().as_bytes().ends_with(it.as_bytes()));
        let (name, folder) = (name.ok_or_else(irregular)?, folder_of(&path).canonicalize()?);
        match fs::read_link(&path) {
            Ok(next) => path = folder.join(next),
            Err(_) => return Ok(folder.join(name)),
        }
    }
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Makes a change to a file's name last. Not every file system can, and the change has been made.
pub fn sync_folder(path: &Path) {
    let _ = File::open(folder_of(path)).and_then(|folder| folder.sync_all());
}

pub fn refuse(path: &Path, cause: &str, help: &str) -> Error {
    Error::new(ErrorKind::Io, format!("cannot write {}: {cause}", path.display())).with_help(help)
}

pub fn unwritable(path: &Path, error: &io::Error) -> Error {
    let help = "check the folder and its free space; any earlier file there is as it was";
    refuse(path, &error.to_string(), help)
}
