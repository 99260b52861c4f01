//! The numbers that make `reduce` fast, and where they were measured.

/// How a reduction is spread over a device.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// In a block; a multiple of the warp size.
    pub threads: u32,
    /// The 16-byte loads that a thread issues before it uses any.
    pub loads: u32,
    /// The grid's largest size, for each multiprocessor.
    pub blocks_per_multiprocessor: u32,
}

/// Measured on an H100 80GB HBM3 (driver 580), summing 2^28 `f32`, with
/// `cargo bench -p warpglass --bench gpu -- --sweep`.
const HOPPER: Tuning = Tuning { threads: 512, loads: 4, blocks_per_multiprocessor: 4 };

/// Not measured: a shape that every device can run at full occupancy.
const DEFAULT: Tuning = Tuning { threads: 256, loads: 4, blocks_per_multiprocessor: 8 };

pub fn for_device(compute_capability: (u32, u32)) -> Tuning {
    match compute_capability {
        (9, _) => HOPPER,
        _ => DEFAULT,
    }
}
