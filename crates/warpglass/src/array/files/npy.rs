//! NumPy's `.npy` format, versions 1 to 3. Its header is a Python dictionary, which is parsed and never run.

use std::path::Path;
use std::sync::Arc;

use super::{DAMAGED, Saved, check_size, checked_shape, write_elements};
use crate::algo::Class;
use crate::array::element::DType;
use crate::array::shape::Tuple;
use crate::array::{Array, Element};
use crate::disk::{Input, Output};
use crate::{Error, ErrorKind, Result, Stream};

const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER: u64 = 1 << 20;

/// NumPy's kind and size, as in `f4`.
fn code(dtype: DType) -> Option<String> {
    let kind = match (dtype, dtype.class()) {
        (DType::BF16, _) => return None,
        (DType::Bool, _) => 'b',
        (_, Class::Signed) => 'i',
        (_, Class::Unsigned) => 'u',
        (_, Class::Float) => 'f',
    };
    Some(format!("{kind}{}", dtype.size()))
}

#[derive(Debug, Default, PartialEq)]
struct Header<'a> {
    descr: Option<&'a str>,
    fortran_order: Option<bool>,
    shape: Option<Vec<u64>>,
}

/// What is left of a header.
struct Text<'a>(&'a str);

impl<'a> Text<'a> {
    fn eat(&mut self, token: &str) -> bool {
        self.0.trim_start().strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    fn string(&mut self) -> Option<&'a str> {
        let quote = ["'", "\""].into_iter().find(|quote| self.eat(quote))?;
        let string;
        (string, self.0) = self.0.split_once(quote)?;
        Some(string)
    }

    /// Calls `item` for each of those that lie between commas, within brackets.
    fn list(
        &mut self,
        [open, close]: [&str; 2],
        mut item: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        self.eat(open).then_some(())?;
        while !self.eat(close) {
            item(self)?;
            if !self.eat(",") {
                return self.eat(close).then_some(());
            }
        }
        Some(())
    }

    fn number(&mut self) -> Option<u64> {
        let text = self.0.trim_start();
        let digits;
        (digits, self.0) = text.split_at(text.find(|it: char| !it.is_ascii_digit())?);
        // Python 2 marked long integers.
        self.eat("L");
        digits.parse().ok()
    }

    fn header(mut self) -> Option<Header<'a>> {
        let mut header = Header::default();
        self.list(["{", "}"], |text| {
            let key = text.string()?;
            text.eat(":").then_some(())?;
            match key {
                "descr" => header.descr = Some(text.string()?),
                "fortran_order" if text.eat("True") => header.fortran_order = Some(true),
                "fortran_order" if text.eat("False") => header.fortran_order = Some(false),
                "shape" => {
                    let shape = header.shape.insert(Vec::new());
                    text.list(["(", ")"], |text| text.number().map(|len| shape.push(len)))?;
                }
                _ => return None,
            }
            Some(())
        })?;
        self.0.trim().is_empty().then_some(header)
    }
}

impl Saved {
    /// Reads the header of a `.npy` file, of either order and either endianness.
    ///
    /// # Errors
    /// [`Io`](ErrorKind::Io), or [`BadFile`](ErrorKind::BadFile) with what is wrong.
    pub fn open_npy(path: impl AsRef<Path>) -> Result<Self> {
        let input = Arc::new(Input::open(path.as_ref())?);
        let mut start = vec![0; input.size.min(MAX_HEADER + 12) as usize];
        input.read(0, &mut start)?;
        Self::decode_npy(&input, &start).map_err(|cause| input.refuse(&cause, DAMAGED))
    }

    fn decode_npy(input: &Arc<Input>, start: &[u8]) -> Result<Self, String> {
        let (len, rest) = match start.strip_prefix(MAGIC) {
            None if start.starts_with(b"PK") => {
                return Err("it is a zip archive, as `.npz` is".into());
            }
            None => return Err("it does not start as a `.npy` file does".into()),
            Some([1, 0, a, b, rest @ ..]) => (u32::from_le_bytes([*a, *b, 0, 0]), rest),
            Some([2 | 3, 0, a, b, c, d, rest @ ..]) => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
            Some([1..=3, 0, ..] | [] | [_]) => return Err("it ends within its header".into()),
            Some([major, minor, ..]) => {
                return Err(format!("it has format version {major}.{minor}, and 1 to 3 are known"));
            }
        };
        if u64::from(len) > MAX_HEADER {
            return Err(format!("its header has {len} bytes, where {MAX_HEADER} is the most"));
        }
        let text =
            String::from_utf8_lossy(rest.get(..len as usize).ok_or("it ends within its header")?);
        let Some(Header {
            descr: Some(descr),
            fortran_order: Some(is_by_columns),
            shape: Some(shape),
        }) = Text(&text).header()
        else {
            return Err(match text.contains("'descr': [") {
                true => "it holds records, which an array cannot".into(),
                false => {
                    "its header is not a dictionary of `descr`, `fortran_order` and `shape`".into()
                }
            });
        };
        let (shape, start) =
            (checked_shape(&shape)?, (start.len() - rest.len()) as u64 + u64::from(len));
        let kind = descr.strip_prefix(['<', '>', '|', '=']).unwrap_or(descr);
        let dtype = DType::ALL.iter().copied().find(|&dtype| code(dtype).as_deref() == Some(kind));
        if let Some(dtype) = dtype {
            let bytes = shape.iter().product::<usize>() * dtype.size();
            check_size(input.size, u128::from(start) + bytes as u128)?;
        }
        let (dtype, is_big_endian) = (dtype.ok_or_else(|| descr.into()), descr.starts_with('>'));
        let (input, subject) = (input.clone(), "it".into());
        Ok(Self { input, subject, shape, dtype, start, is_big_endian, is_by_columns })
    }
}

impl<T: Element> Array<T> {
    /// Reads a `.npy` file of this type. [`Saved::open_npy`] tells the type first.
    pub fn load_npy(stream: &Stream, path: impl AsRef<Path>) -> Result<Self> {
        Saved::open_npy(path)?.load(stream)
    }

    /// Writes a `.npy` file. An earlier file there is replaced only once the new one is whole.
    pub fn save_npy(&self, path: impl AsRef<Path>) -> Result<()> {
        let code = code(T::DTYPE).ok_or_else(|| {
            Error::new(ErrorKind::Unsupported, "a `.npy` file cannot hold `bf16`")
                .with_help("cast it to `f32`, which loses nothing, or use `save_safetensors`")
        })?;
        let (order, shape) = (if size_of::<T>() == 1 { '|' } else { '<' }, Tuple(self.shape()));
        let text =
            format!("{{'descr': '{order}{code}', 'fortran_order': False, 'shape': {shape}, }}");
        let width = (text.len() + 11).next_multiple_of(64) - 11;
        let text = format!("{text:width$}\n");
        let start = [MAGIC, &[1, 0], &(text.len() as u16).to_le_bytes(), text.as_bytes()].concat();
        let output = Output::create(path.as_ref())?;
        output.write(0, &start)?;
        write_elements(&self.view, &output, start.len() as u64)?;
        Output::commit([output])
    }
}
