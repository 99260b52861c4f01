//! What the unit tests share.

use crate::Frame;

/// A call stack in one file, whose text is unknown.
pub fn frames(file: &str, lines: &[u32]) -> Vec<Frame> {
    lines.iter().map(|&line| Frame { file: file.into(), line, column: 0, text: None }).collect()
}
