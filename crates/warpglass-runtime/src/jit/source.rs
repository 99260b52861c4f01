//! CUDA C++ source, with all that is needed to compile it.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{Error, ErrorKind, Result};

/// The longest source file or header that is read, in bytes.
pub(super) const MAX_FILE: u64 = 256 << 20;

/// CUDA C++ for [`Device::compile`](crate::Device::compile), with its headers and options.
///
/// ```
/// # use warpglass::Source;
/// let source = Source::new("#include \"tile.h\"\ntemplate <class T> __global__ void f(T* x) {}")
///     .name("f.cu")
///     .header("tile.h", "constexpr int tile = TILE;")
///     .define("TILE", 16)
///     .option("--use_fast_math")
///     .instantiate("f<float>");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Source {
    pub(super) name: PathBuf,
    pub(super) text: Vec<u8>,
    pub(super) headers: Vec<(String, String)>,
    /// Files that only findings need.
    pub(super) quotes: Vec<(String, String)>,
    pub(super) include_dirs: Vec<PathBuf>,
    pub(super) defines: Vec<(String, String)>,
    pub(super) options: Vec<String>,
    pub(super) instantiations: Vec<String>,
    /// Whether it can do without textures and the device runtime, whose declarations take time to read.
    pub(crate) is_minimal: bool,
    /// If not, PTX will do.
    pub(crate) wants_machine_code: bool,
}

impl Source {
    /// Source from a string. Messages call it `kernel.cu` unless it is given a [name](Self::name).
    pub fn new(text: impl Into<String>) -> Self {
        Self::from_bytes("kernel.cu".into(), text.into().as_bytes())
    }

    /// Source from a file, which is read now. `#include "..."` looks beside the file first.
    ///
    /// # Errors
    /// If the file cannot be read or is longer than 256 MiB.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
        let text = read_file(&path).map_err(|why| {
            Error::new(ErrorKind::Io, format!("cannot read {}: {why}", path.display())).with_help(
                "check the path, or build the file into the program with \
                 `Source::new(include_str!(...))`",
            )
        })?;
        Ok(Self::from_bytes(path, &text))
    }

    fn from_bytes(name: PathBuf, text: &[u8]) -> Self {
        Self {
            name,
            text: without_bom(text).to_vec(),
            headers: Vec::new(),
            quotes: Vec::new(),
            include_dirs: Vec::new(),
            defines: Vec::new(),
            options: Vec::new(),
            instantiations: Vec::new(),
            is_minimal: false,
            wants_machine_code: true,
        }
    }

    /// Sets the file name that errors and findings show.
    pub fn name(mut self, name: impl Into<PathBuf>) -> Self {
        self.name = name.into();
        self
    }

    /// Adds a header that `#include` finds under exactly this name, ahead of any on disk.
    pub fn header(mut self, name: impl Into<String>, text: impl Into<String>) -> Self {
        let (name, text) = (name.into(), text.into());
        self.headers.retain(|(other, _)| *other != name);
        self.headers.push((name, text.trim_start_matches('\u{feff}').into()));
        self
    }

    /// Adds a folder to search for headers, ahead of the toolkit's.
    pub fn include_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.include_dirs.push(dir.into());
        self
    }

    /// Defines a macro, as `-Dname=value` does.
    pub fn define(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        self.defines.push((name.into(), value.to_string()));
        self
    }

    /// Adds one NVRTC option, such as `--use_fast_math` or `--std=c++20`.
    ///
    /// `-lineinfo` and the device's architecture are always given. Options for separate
    /// compilation, link-time optimisation and precompiled headers are refused. For an AMD GPU,
    /// `--fmad` and the options for headers are translated, those that only permit less exact results
    /// are left out, and the rest go to hipRTC.
    pub fn option(mut self, option: impl Into<String>) -> Self {
        self.options.push(option.into());
        self
    }

    /// Instantiates a kernel template, such as `scale<float>`, so that
    /// [`Module::kernel`](crate::Module::kernel) finds it under that name.
    pub fn instantiate(mut self, kernel: impl Into<String>) -> Self {
        self.instantiations.push(kernel.into());
        self
    }
}

/// Adds the text of a file that `#line` names, for findings to quote.
pub fn quote(mut source: Source, name: &str, text: String) -> Source {
    source.quotes.push((name.into(), text));
    source
}

impl From<&str> for Source {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl From<String> for Source {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}

impl From<&Source> for Source {
    fn from(source: &Source) -> Self {
        source.clone()
    }
}

/// NVRTC takes a byte-order mark for a stray token.
pub(super) fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// Reads a regular file of bounded size, and so cannot hang on a pipe or a device.
pub(crate) fn read_file(path: &Path) -> Result<Vec<u8>, String> {
    let metadata = fs::metadata(path).map_err(|error| error.to_string())?;
    if !metadata.is_file() {
        return Err("it is not a regular file".into());
    }
    if metadata.len() > MAX_FILE {
        return Err(format!("it is longer than the limit of {} MiB", MAX_FILE >> 20));
    }
    fs::read(path).map_err(|error| error.to_string())
}
