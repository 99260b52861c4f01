//! Puts the stand-in libraries and NVRTC where a program's loader can be pointed at them.

use std::ffi::CString;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use warpglass::toolkit;

use crate::{Failure, unpack};

macro_rules! embed {
    ($($soname:literal),*) => {
        [$(($soname, include_bytes!(concat!(env!("OUT_DIR"), "/", $soname)))),*]
    };
}

/// The stand-ins, in the order of their preloading.
static STAND_INS: [(&str, &[u8]); 3] = embed!("libcuda.so.1", "libcudart.so.13", "libcudart.so.12");

pub fn sonames() -> impl Iterator<Item = &'static str> {
    STAND_INS.iter().map(|(soname, _)| *soname)
}

/// `LD_PRELOAD` and `LD_LIBRARY_PATH` have no way to quote their separators or `$`.
pub fn suits_loader(folder: &Path) -> bool {
    folder.is_absolute()
        && !folder.as_os_str().as_encoded_bytes().iter().any(|byte| b" :;$".contains(byte))
}

/// The folder that holds the stand-in: in the cache if that will do, else under `scratch`.
pub fn unpack_stand_in(scratch: &Path) -> Result<PathBuf, Failure> {
    unpack::folder("stand-in", env!("STAND_IN_HASH"), scratch, fill).map_err(|error| {
        Failure::new(
            format!("cannot unpack the stand-in driver to the cache or {scratch:?}: {error}"),
            "set WARPGLASS_CACHE_DIR to a folder that you can write to and run programs from",
        )
    })
}

fn fill(folder: PathBuf) -> io::Result<PathBuf> {
    for (soname, bytes) in STAND_INS {
        let library = folder.join(soname);
        unpack::file(&library, bytes, 0o755)?;
        // The name without a version goes to the first that has it.
        match symlink(soname, library.with_extension("")) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
            _ => {}
        }
    }
    // On a `noexec` mount, the loader would skip the preload and let a real driver in.
    let path = CString::new(folder.join(STAND_INS[0].0).into_os_string().into_encoded_bytes())?;
    // SAFETY: `path` is a C string.
    match unsafe { libc::access(path.as_ptr(), libc::X_OK) } {
        0 => Ok(folder),
        _ => Err(io::Error::last_os_error()),
    }
}

/// A folder of links to NVRTC, if this machine has it; a program that loads PTX needs none.
///
/// NVRTC's own folder is not used, as its other libraries would displace the program's.
pub fn link_nvrtc(scratch: &Path) -> Option<PathBuf> {
    let found = toolkit::find().ok()?;
    let folder = scratch.join("nvrtc");
    fs::create_dir(&folder).ok()?;
    for name in ["libnvrtc.so".into(), format!("libnvrtc.so.{}", found.version.major)] {
        symlink(&found.library, folder.join(name)).ok()?;
    }
    for entry in fs::read_dir(found.library.parent()?).ok()?.flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(b"libnvrtc-builtins.") {
            symlink(entry.path(), folder.join(entry.file_name())).ok()?;
        }
    }
    Some(folder)
}
