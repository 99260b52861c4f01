//! Carries the start-up hook that adapts Python's CUDA libraries to the virtual GPU.
//!
//! `python/_warpglass/__init__.py` says how to add a library.

use std::fs::{self, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use warpglass::toolkit;

use crate::{Failure, libraries};

macro_rules! embed {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("../python/", $path)))),*]
    };
}

/// Every file under `python/`, and its text.
const FILES: &[(&str, &str)] = embed![
    "_warpglass/__init__.py",
    "_warpglass/cache.py",
    "_warpglass/cupy/__init__.py",
    "_warpglass/cupy/closed.py",
    "_warpglass/cupy/host.py",
    "_warpglass/cupy/lines.py",
    "_warpglass/cupy/lockstep.py",
    "_warpglass/cupy/pool.py",
    "_warpglass/cupy/random.py",
    "_warpglass/cupy/runtime.py",
    "_warpglass/findings.py",
    "_warpglass/numba.py",
    "sitecustomize.py",
];

/// The folder to put first on `PYTHONPATH`: in the cache if that will do, else under `scratch`.
pub fn unpack_hook(scratch: &Path) -> Result<PathBuf, Failure> {
    let mut hasher = DefaultHasher::new();
    FILES.hash(&mut hasher);
    toolkit::cache_dir()
        .map(|cache| cache.join(format!("python/{:016x}", hasher.finish())))
        .filter(|folder| libraries::suits_loader(folder))
        .and_then(|folder| unpack(folder).ok())
        .map_or_else(|| unpack(scratch.join("python")), Ok)
        .map_err(|error| {
            Failure::new(
                format!("cannot unpack the Python hook to the cache or {scratch:?}: {error}"),
                "set WARPGLASS_CACHE_DIR to a folder that you can write to",
            )
        })
}

/// Each file appears whole, as another run may be reading the folder.
fn unpack(folder: PathBuf) -> io::Result<PathBuf> {
    for (name, text) in FILES {
        let path = folder.join(name);
        if !fs::read(&path).is_ok_and(|found| found == text.as_bytes()) {
            let parent = path.parent().unwrap_or(&folder);
            fs::create_dir_all(parent)?;
            let mut file = tempfile::NamedTempFile::new_in(parent)?;
            file.write_all(text.as_bytes())?;
            file.as_file().set_permissions(Permissions::from_mode(0o644))?;
            file.persist(path)?;
        }
    }
    Ok(folder)
}
