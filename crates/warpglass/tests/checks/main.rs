//! Evidence for the checks inside kernels: correct programs are silent, each fault is reported at
//! its lines, and a correct program with a barrier or a fence taken out is caught.

mod correct;
mod faulty;
mod mutants;
mod mutation;
mod program;
