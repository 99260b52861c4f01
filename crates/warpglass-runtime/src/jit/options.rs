//! The options that NVRTC is given, and the checks on those that the user supplies.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::Source;
use super::nvrtc::Nvrtc;
use crate::probe::names::is_identifier;
use crate::toolkit::Version;
use crate::{Error, ErrorKind, Result};

/// Options whose output is not one complete module, or that read files behind the cache's back.
const UNSUPPORTED: &[&str] = &[
    "dc",
    "device-c",
    "rdc",
    "relocatable-device-code",
    "ewp",
    "extensible-whole-program",
    "dlto",
    "dlink-time-opt",
    "gen-opt-lto",
    "optix-ir",
    "pch",
    "create-pch",
    "use-pch",
    "fdevice-syntax-only",
];

pub(super) struct Options {
    /// All but the architecture.
    common: Vec<Vec<u8>>,
    /// Such as `90` or `90a`.
    architecture: String,
    /// Whether NVRTC makes machine code for the device. If not, the driver compiles the PTX.
    pub native: bool,
    pub include_dirs: Vec<PathBuf>,
    pub pre_includes: Vec<String>,
}

impl Options {
    /// `device` is a compute capability such as 90.
    pub fn new(source: &Source, nvrtc: &Nvrtc, device: u32) -> Result<Self> {
        let target = target(&nvrtc.architectures, nvrtc.toolkit.version, device)?;
        let mut this = Self {
            common: vec![b"-lineinfo".to_vec()],
            architecture: target.to_string(),
            native: target == device,
            include_dirs: source.include_dirs.clone(),
            pre_includes: Vec::new(),
        };
        if nvrtc.toolkit.version >= (Version { major: 12, minor: 9 }) {
            // NVRTC's own cache starts the driver, and a hit in it has no register counts.
            this.common.push(b"--no-cache".to_vec());
        }
        if source.is_minimal && nvrtc.toolkit.version >= (Version { major: 12, minor: 4 }) {
            this.common.push(b"--minimal".to_vec());
        }
        for (name, value) in &source.defines {
            if !is_identifier(name) || value.contains(['\n', '\r']) {
                let message = format!("cannot define {name:?} as {value:?}");
                return Err(Error::new(ErrorKind::Compile, message)
                    .with_help("a macro's name is one identifier, and its value one line"));
            }
            this.common.push(format!("-D{name}={value}").into_bytes());
        }
        let mut options = source.options.iter().map(|option| option.trim());
        while let Some(option) = options.next() {
            this.add(option, &mut options)?;
        }
        for dir in &mut this.include_dirs {
            *dir = std::path::absolute(&dir).unwrap_or_else(|_| dir.clone());
        }
        for dir in this.include_dirs.iter().chain(&nvrtc.toolkit.include_dirs) {
            this.common.push([b"--include-path=", dir.as_os_str().as_bytes()].concat());
        }
        Ok(this)
    }

    fn add<'a>(&mut self, option: &'a str, rest: &mut impl Iterator<Item = &'a str>) -> Result<()> {
        let (name, value) = match option.strip_prefix("-I") {
            Some(dir) => ("I", dir.trim_start_matches(['=', ' '])),
            None => option.split_once(['=', ' ']).unwrap_or((option, "")),
        };
        let name = name.trim_start_matches('-');
        let mut operand = || match value.trim() {
            "" => rest.next().unwrap_or_default(),
            value => value,
        };
        match name {
            "I" | "include-path" => self.include_dirs.push(operand().into()),
            "include" | "pre-include" => {
                let header = operand();
                self.pre_includes.push(header.into());
                self.common.push(format!("--pre-include={header}").into_bytes());
            }
            "arch" | "gpu-architecture" => self.set_architecture(operand())?,
            _ if UNSUPPORTED.contains(&name) && value != "false" => {
                let message = format!("the compiler option `{option}` is not supported");
                return Err(Error::new(ErrorKind::Unsupported, message).with_help(
                    "a module is compiled whole, from source; `#include` the code that it needs",
                ));
            }
            _ => self.common.push(option.into()),
        }
        Ok(())
    }

    /// Allows only the device's own architecture, with or without its specific features.
    fn set_architecture(&mut self, wanted: &str) -> Result<()> {
        let own = self.architecture.trim_end_matches(['a', 'f']);
        let number = wanted.strip_prefix("sm_").or(wanted.strip_prefix("compute_"));
        let Some(number) = number.filter(|n| matches!(n.strip_prefix(own), Some("" | "a" | "f")))
        else {
            let message = format!("cannot compile for `{wanted}`, as this device needs `sm_{own}`");
            return Err(Error::new(ErrorKind::Compile, message)
                .with_help("leave the option out; the device's architecture is always given"));
        };
        self.architecture = number.into();
        Ok(())
    }

    /// For the module itself: with machine code and its register counts, where possible.
    pub fn for_code(&self) -> Vec<Vec<u8>> {
        match self.native {
            true => self.with([format!("-arch=sm_{}", self.architecture), "-Xptxas=-v".into()]),
            false => self.for_ptx(),
        }
    }

    /// For questions to the compiler, which need no machine code and heed no warnings.
    pub fn for_questions(&self) -> Vec<Vec<u8>> {
        self.with([format!("-arch=compute_{}", self.architecture), "-w".into()])
    }

    pub fn for_ptx(&self) -> Vec<Vec<u8>> {
        self.with([format!("-arch=compute_{}", self.architecture)])
    }

    fn with<const N: usize>(&self, first: [String; N]) -> Vec<Vec<u8>> {
        first.map(String::into_bytes).into_iter().chain(self.common.iter().cloned()).collect()
    }
}

/// The newest architecture that the compiler knows and the device runs.
fn target(known: &[u32], compiler: Version, device: u32) -> Result<u32> {
    known.iter().copied().filter(|&known| known <= device).max().ok_or_else(|| {
        let oldest = known.iter().min().copied().unwrap_or_default();
        let message = format!(
            "NVRTC {compiler} compiles for sm_{oldest} and later, but this GPU is sm_{device}"
        );
        Error::new(ErrorKind::NoCompiler, message)
            .with_help("set WARPGLASS_NVRTC to the libnvrtc.so of an older toolkit, such as 12.9")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_that_the_compiler_does_not_know_gets_older_ptx_or_both_versions() {
        let target = |device| target(&[75, 80, 90], Version::VIRTUAL, device);
        assert_eq!((target(80).unwrap(), target(120).unwrap()), (80, 90));
        let message = target(61).unwrap_err().to_string();
        assert!(message.contains("NVRTC 13.0 compiles for sm_75 and later, but this GPU is sm_61"));
    }
}
