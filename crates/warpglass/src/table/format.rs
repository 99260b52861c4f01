//! The header of a saved table. `docs/table.md` describes the format.

use std::io::Read;

use safetensors::Dtype;
use serde_json::json;
use xxhash_rust::xxh3::xxh3_64;

use crate::safetensors::{decode, encode};

const FORMAT: &str = "warpglass-table";
const VERSION: u64 = 1;
/// Ours take some 500 bytes.
const MAX_HEADER: u64 = 1 << 20;

/// In the order in which they are written.
pub const TENSORS: [&str; 3] = ["keys", "scores", "values"];

#[derive(Clone, Debug, PartialEq)]
pub struct Header {
    pub key_type: String,
    pub value_type: String,
    pub len: u64,
    pub dimension: u64,
    pub eviction: String,
    pub clock: u64,
    pub epoch: u32,
    /// Of each of [`TENSORS`].
    pub checksums: [u64; 3],
}

/// Where a tensor starts in the file, and the bytes that it has for each key.
#[derive(Clone, Copy, Debug)]
pub struct Column {
    pub start: u64,
    pub stride: u64,
}

pub fn size_of_type(name: &str) -> Option<u64> {
    Some(match name {
        "I8" | "U8" => 1,
        "I16" | "U16" | "F16" | "BF16" => 2,
        "I32" | "U32" | "F32" => 4,
        "I64" | "U64" | "F64" => 8,
        _ => return None,
    })
}

impl Header {
    /// The file's start, whose length does not depend on the checksums, and where the rest goes.
    pub fn encode(&self) -> (Vec<u8>, [Column; 3]) {
        let Self { len, dimension, .. } = *self;
        let strides = [8, 8, dimension * size_of_type(&self.value_type).unwrap_or(0)];
        let tensor = |dtype: &str, shape: &[u64], index: usize| {
            let start = 8 * len * index as u64;
            json!({ "dtype": dtype, "shape": shape, "data_offsets": [start, start + len * strides[index]] })
        };
        let [keys, scores, values] = self.checksums;
        let json = json!({
            "__metadata__": {
                "format": FORMAT,
                "version": VERSION.to_string(),
                "eviction": self.eviction,
                "clock": self.clock.to_string(),
                "epoch": self.epoch.to_string(),
                "checksum": format!("{keys:016x} {scores:016x} {values:016x} {:016x}", self.checksum()),
            },
            "keys": tensor(&self.key_type, &[len], 0),
            "scores": tensor("U64", &[len], 1),
            "values": tensor(&self.value_type, &[len, dimension], 2),
        });
        let bytes = encode(&json);
        let columns = [0, 1, 2].map(|index| Column {
            start: bytes.len() as u64 + 8 * len * index as u64,
            stride: strides[index],
        });
        (bytes, columns)
    }

    fn checksum(&self) -> u64 {
        let Self { key_type, value_type, len, dimension, eviction, clock, epoch, .. } = self;
        xxh3_64(
            format!("{key_type} {value_type} {len} {dimension} {eviction} {clock} {epoch}")
                .as_bytes(),
        )
    }

    /// Reads the start of a file of `size` bytes. Each column then lies within the file. An error
    /// completes "cannot load the file: ...".
    pub fn decode(file: impl Read, size: u64) -> Result<(Self, [Column; 3]), String> {
        let (tensors, start) = decode(file, size, MAX_HEADER)?;
        let metadata = tensors.metadata().clone().unwrap_or_default();

        let field = |name: &str| metadata.get(name).ok_or(format!("its metadata has no `{name}`"));
        let number = |name: &str| {
            field(name)?.parse::<u64>().map_err(|_| format!("its `{name}` is not a number"))
        };
        if metadata.get("format").is_none_or(|format| format != FORMAT) {
            return Err(format!(
                "it is a safetensors file, but its metadata does not have the format `{FORMAT}`"
            ));
        }
        let version = number("version")?;
        if version != VERSION {
            return Err(format!(
                "it has format version {version}, and this release of Warpglass reads {VERSION}"
            ));
        }
        let tensor = |name| tensors.info(name).ok_or(format!("it has no tensor `{name}`"));
        let [keys, scores, values] = [tensor("keys")?, tensor("scores")?, tensor("values")?];
        let (&[len, dimension], Some(value_size)) =
            (&values.shape[..], size_of_type(&values.dtype.to_string()))
        else {
            return Err("its values are not a matrix of numbers".into());
        };
        let is_wide = matches!(keys.dtype, Dtype::I64 | Dtype::U64) && scores.dtype == Dtype::U64;
        if !is_wide
            || keys.shape != [len]
            || scores.shape != [len]
            || tensors.tensors().len() != 3
            || dimension == 0
        {
            return Err(
                "its tensors are not just a 64-bit key, a score and a row for each entry".into()
            );
        }

        let checksums: Vec<_> =
            field("checksum")?.split(' ').map(|hex| u64::from_str_radix(hex, 16)).collect();
        let [Ok(of_keys), Ok(of_scores), Ok(of_values), Ok(of_header)] = checksums[..] else {
            return Err("its checksum is not four hexadecimal numbers".into());
        };
        let header = Self {
            key_type: keys.dtype.to_string(),
            value_type: values.dtype.to_string(),
            len: len as u64,
            dimension: dimension as u64,
            eviction: field("eviction")?.clone(),
            clock: number("clock")?,
            epoch: number("epoch")?.try_into().map_err(|_| "its epoch has more than 32 bits")?,
            checksums: [of_keys, of_scores, of_values],
        };
        // The tensors may come in any order, as another program may have saved them again.
        let columns =
            [(keys, 8), (scores, 8), (values, header.dimension.saturating_mul(value_size))].map(
                |(tensor, stride)| Column { start: start + tensor.data_offsets.0 as u64, stride },
            );
        if header.checksum() != of_header {
            return Err("its header does not match its checksum".into());
        }
        Ok((header, columns))
    }
}
