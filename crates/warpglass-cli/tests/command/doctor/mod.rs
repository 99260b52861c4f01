//! `warpglass doctor`, and programs that use the library, on made-up machines.

mod diagnoses;
mod machine;
mod programs;
mod surviving;
