//! A PTX parser that keeps source lines.
