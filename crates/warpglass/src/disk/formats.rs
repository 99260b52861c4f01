//! Telling a file of another format from a damaged one, by its first bytes.

use super::Input;
use crate::Error;

pub const NPY_MAGIC: &[u8] = b"\x93NUMPY";
/// The number that `torch.save` pickles first, when it does not write a zip archive.
const TORCH_MAGIC: &[u8] = b"\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Npy,
    Safetensors,
    Npz,
    Torch,
    Zip,
    Gzip,
    Pickle,
    Hdf5,
    Gguf,
    LfsPointer,
}

/// Whether it starts by naming one of the protocols that Python 3 writes.
pub fn starts_a_pickle(start: &[u8]) -> bool {
    matches!(start, [0x80, 2..=5, ..])
}

impl Format {
    fn of(start: &[u8]) -> Option<Self> {
        let has = |part: &[u8]| start.windows(part.len()).any(|it| it == part);
        Some(match start {
            // It has no magic number, and the length that it starts with can look like another's.
            [_, _, _, _, 0, 0, 0, 0, b'{', ..] => Self::Safetensors,
            _ if start.starts_with(NPY_MAGIC) => Self::Npy,
            // The name of an archive's first member is near its start.
            [b'P', b'K', 3, 4, ..] if has(b"data.pkl") => Self::Torch,
            [b'P', b'K', 3, 4, ..] if has(b".npy") => Self::Npz,
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Self::Zip,
            [0x1f, 0x8b, 8, ..] => Self::Gzip,
            _ if starts_a_pickle(start) && has(TORCH_MAGIC) => Self::Torch,
            _ if starts_a_pickle(start) => Self::Pickle,
            _ if start.starts_with(b"\x89HDF") => Self::Hdf5,
            _ if start.starts_with(b"GGUF") => Self::Gguf,
            _ if start.starts_with(b"version https://git-lfs") => Self::LfsPointer,
            _ => return None,
        })
    }

    /// What it is, and how to get at its arrays.
    fn describe(self) -> (&'static str, &'static str) {
        const CONVERT: &str =
            "open it in Python, and save its arrays as `.npy` or safetensors files";
        match self {
            Self::Npy => ("a `.npy` file", "read it with `Array::load_npy`"),
            Self::Safetensors => ("a safetensors file", "read it with `Safetensors::open`"),
            Self::Npz => ("a NumPy `.npz` archive", "unzip it, and load the `.npy` files inside"),
            Self::Torch => (
                "a PyTorch `.pt` file, which is a pickle",
                "convert it in Python, with `torch.load` and `safetensors.torch.save_file`",
            ),
            Self::Zip => ("a zip archive, as `.npz` and `.pt` files are", "unzip it first"),
            Self::Gzip => ("compressed with gzip", "unpack it first"),
            Self::Pickle => ("a Python pickle", CONVERT),
            Self::Hdf5 => ("an HDF5 file", CONVERT),
            Self::Gguf => ("a GGUF file", CONVERT),
            Self::LfsPointer => ("only a Git LFS pointer", "fetch the file with `git lfs pull`"),
        }
    }
}

impl Input {
    /// As [`refuse`](Self::refuse), for a file that could not be read as `expected`. If it is of another
    /// format, the error says that instead.
    pub fn refuse_as(&self, expected: Format, cause: &str, help: &str) -> Error {
        let mut start = vec![0; self.size.min(512) as usize];
        let found = self.read(0, &mut start).ok().and_then(|()| Format::of(&start));
        match found.filter(|&found| found != expected).map(Format::describe) {
            Some((name, cure)) => self.refuse(&format!("it is {name}"), cure),
            // A cause may quote the header.
            None => self.refuse(&format!("{cause:.400}"), help),
        }
    }
}
