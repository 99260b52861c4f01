//! Evidence for the checks inside kernels.

mod correct;
mod program;
