//! Tests of the `warpglass` binary and of the stand-in driver inside it, used as people use them.
//!
//! They need `python3`, `cc`, and NVRTC with its headers (`warpglass setup`).

mod conformance;
mod faults;
mod python;
mod run;
mod setup;
mod stand_in;
mod streams;
mod support;
mod triage;
