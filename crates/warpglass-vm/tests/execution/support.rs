//! Runs one kernel on a fresh device.

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};

use warpglass_vm::{Config, Finding, Gpu, Launch, Observer, Stream};

pub const HEADER: &str = ".version 8.6 .target sm_90 .address_size 64\n";

#[derive(Debug, Default, PartialEq)]
pub struct Outcome {
    pub words: Vec<u32>,
    pub findings: Vec<Finding>,
    pub printed: String,
}

#[derive(Clone, Default)]
pub struct Collector(pub Arc<Mutex<Outcome>>);

impl Observer for Collector {
    fn finding(&self, finding: &Finding) {
        self.0.lock().unwrap().findings.push(finding.clone());
    }

    fn print(&self, text: &[u8]) {
        self.0.lock().unwrap().printed += str::from_utf8(text).unwrap();
    }
}

/// Runs the kernel `k(out)` on a buffer of zeros.
pub fn run(ptx: &str, config: Config, shape: [u32; 2], bytes: usize) -> Outcome {
    run_on(ptx, config, shape, vec![0; bytes])
}

pub fn run_on(ptx: &str, config: Config, [blocks, threads]: [u32; 2], buffer: Vec<u8>) -> Outcome {
    run_launch(ptx, config, &Launch::new([blocks, 1, 1], [threads, 1, 1]), buffer)
}

pub fn run_launch(ptx: &str, mut config: Config, launch: &Launch, mut buffer: Vec<u8>) -> Outcome {
    // No other thread knows of this device.
    config.deadlock_seconds = Some(0);
    let collector = Collector::default();
    let gpu = Gpu::new(config, collector.clone());
    let kernel = gpu.load_module(&format!("{HEADER}{ptx}")).unwrap().kernel("k").unwrap();
    let address = gpu.allocate(buffer.len() as u64).unwrap();
    gpu.write(address, &buffer, Stream::DEFAULT).unwrap();
    gpu.launch(&kernel, launch, &address.to_le_bytes(), Stream::DEFAULT).unwrap();
    // The collector is told of any fault.
    _ = gpu.read(address, &mut buffer, Stream::DEFAULT);
    let words = buffer.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    Outcome { words, ..std::mem::take(&mut collector.0.lock().unwrap()) }
}

pub fn config(seed: u64, threads: usize) -> Config {
    let mut config = Config::default();
    (config.seed, config.threads) = (seed, NonZeroUsize::new(threads));
    config
}
