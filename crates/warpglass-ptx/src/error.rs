/// Why a text is not PTX, and where.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line} of the PTX: {message}")]
#[non_exhaustive]
pub struct Error {
    /// The line of the PTX text, from 1.
    pub line: u32,
    /// What was found there, and what was expected.
    pub message: String,
}

impl Error {
    pub(crate) fn new(line: u32, message: impl Into<String>) -> Self {
        Self { line, message: message.into() }
    }
}

pub(crate) type Result<T> = std::result::Result<T, Error>;
