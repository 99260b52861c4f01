//! Warpglass beside the raw driver, CUB and Thrust, in one process, with every result checked.
//! It needs an NVIDIA GPU and `nvcc`, and fails if a target is missed.
//!
//! ```text
//! cargo bench -p warpglass --bench gpu
//! cargo bench -p warpglass --bench gpu -- --sweep    # the shapes that `reduce` could take
//! ```

#[path = "../../tests/suite/counting_heap.rs"]
mod counting_heap;
mod launch;
mod measure;
mod peers;
mod reduce;

use std::process::ExitCode;

use warpglass::Device;

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

fn main() -> Outcome<ExitCode> {
    let device = Device::cuda(0)?;
    println!("{device}, driver for CUDA {}", device.info().driver_version);
    let input = reduce::Input::new(&device)?;
    if std::env::args().any(|argument| argument == "--sweep") {
        input.sweep()?;
        return Ok(ExitCode::SUCCESS);
    }

    let peers = peers::Peers::build()?;
    let version = peers.cub_version;
    println!("CUB and Thrust {}.{}.{}", version / 100_000, version / 100 % 1000, version % 100);
    let alone = input.thrust_alone(&peers)?;
    let met = [
        launch::launches(&device)?,
        input.on_the_device(&peers)?,
        input.to_the_host(&peers, &alone)?,
    ];
    input.other_types()?;
    launch::compilations(&device)?;
    Ok(if met.contains(&false) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn verdict(met: bool, claim: &str) -> bool {
    println!("  {}: {claim}", if met { "met" } else { "MISSED" });
    met
}
