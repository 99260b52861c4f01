//! The header of a safetensors file, which arrays and tables are both saved in.

use std::io::Read;

use ::safetensors::tensor::Metadata;

use crate::disk::check_size;

pub const METADATA: &str = "__metadata__";

/// Reads the start of a file of `size` bytes, and says where its data begin. The tensors then just fill the
/// rest of the file. An error completes "cannot load the file: ...".
pub fn decode(mut file: impl Read, size: u64, most: u64) -> Result<(Metadata, u64), String> {
    let mut prefix = [0; 8];
    file.read_exact(&mut prefix).map_err(|_| format!("it has only {size} bytes"))?;
    let len = u64::from_le_bytes(prefix);
    if len > most {
        return Err(format!("it starts with a header of {len} bytes, where {most} is the most"));
    }
    let mut text = vec![0; len as usize];
    file.read_exact(&mut text).map_err(|_| "it ends within its header")?;
    // `SafeTensors::read_metadata` does the same, but wants the whole file in memory.
    let header: Metadata = serde_json::from_slice(&text)
        .map_err(|error| format!("its header is not that of a safetensors file ({error})"))?;
    check_size(size, u128::from(8 + len) + header.data_len() as u128)?;
    Ok((header, 8 + len))
}

/// All that comes before the data, which it leaves aligned.
pub fn encode(header: &serde_json::Value) -> Vec<u8> {
    let mut text = header.to_string().into_bytes();
    text.resize(text.len().next_multiple_of(8), b' ');
    [&(text.len() as u64).to_le_bytes()[..], &text].concat()
}
