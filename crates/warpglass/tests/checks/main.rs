//! Evidence for the checks inside kernels: correct programs are silent, and each fault is reported
//! at its lines.

mod correct;
mod faulty;
mod program;
