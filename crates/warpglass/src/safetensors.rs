//! The header of a safetensors file, which arrays and tables are both saved in.

use std::collections::BTreeMap;
use std::io::Read;

use serde::Deserialize;

pub const METADATA: &str = "__metadata__";

#[derive(Deserialize)]
pub struct Json {
    #[serde(rename = "__metadata__", default)]
    pub metadata: BTreeMap<String, String>,
    #[serde(flatten)]
    pub tensors: BTreeMap<String, Tensor>,
}

#[derive(Deserialize)]
pub struct Tensor {
    pub dtype: String,
    pub shape: Vec<u64>,
    pub data_offsets: [u64; 2],
}

impl Json {
    /// Reads the start of a file of `size` bytes, and says where its data begin. An error completes
    /// "cannot load the file: ...".
    pub fn read(mut file: impl Read, size: u64, most: u64) -> Result<(Self, u64), String> {
        let mut prefix = [0; 8];
        file.read_exact(&mut prefix).map_err(|_| format!("it has only {size} bytes"))?;
        let len = u64::from_le_bytes(prefix);
        if len > most {
            return Err(format!(
                "it starts with a header of {len} bytes, where {most} is the most"
            ));
        }
        let mut text = vec![0; len as usize];
        file.read_exact(&mut text).map_err(|_| "it ends within its header")?;
        let json = serde_json::from_slice(&text)
            .map_err(|error| format!("its header is not that of a safetensors file ({error})"))?;
        Ok((json, 8 + len))
    }
}

/// All that comes before the data, which it leaves aligned.
pub fn encode(header: &serde_json::Value) -> Vec<u8> {
    let mut text = header.to_string().into_bytes();
    text.resize(text.len().next_multiple_of(8), b' ');
    [&(text.len() as u64).to_le_bytes()[..], &text].concat()
}
