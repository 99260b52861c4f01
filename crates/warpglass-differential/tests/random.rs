//! Each random function gives the same bits on the default device as on the CPU.

use warpglass::kernel::*;
use warpglass::{Buffer, Device, Stream};
use warpglass_differential::{Case, Visitor, visit_all};

#[kernel(max_threads = 128)]
fn run<C: Case>(inputs: &[[u64; 4]], hashes: &mut [u64]) {
    let i = global_idx().x;
    hashes[i] = C::run(inputs[i]);
}

struct Comparison {
    stream: Stream,
    inputs: Vec<[u64; 4]>,
    on_device: Buffer<[u64; 4]>,
    /// How many functions gave many different hashes, and how many there were.
    counts: (usize, usize),
    failures: Vec<String>,
}

impl Visitor for Comparison {
    fn visit<C: Case>(&mut self, source: &str) {
        let mut hashes = self.stream.alloc(self.inputs.len()).unwrap();
        let config = LaunchConfig::linear(self.inputs.len(), 128);
        let found = run::<C>::launch(&self.stream, config, &self.on_device, &mut hashes)
            .and_then(|()| self.stream.download(&hashes));
        let mut expected: Vec<_> = self.inputs.iter().map(|input| C::run(*input)).collect();
        let wrong = found.map(|found| found.iter().zip(&expected).position(|(a, b)| a != b));
        match wrong {
            Ok(None) => {}
            Ok(Some(at)) => {
                self.failures.push(format!("differs for {:#x?}:\n{source}", self.inputs[at]))
            }
            Err(error) => self.failures.push(format!("{error}\n{source}")),
        }
        expected.sort_unstable();
        expected.dedup();
        self.counts.0 += usize::from(expected.len() > self.inputs.len() / 2);
        self.counts.1 += 1;
    }
}

/// A word that is often at an edge, as an integer of some width or as a float.
fn word(rng: &mut fastrand::Rng) -> u64 {
    let width = [8, 16, 32, 64][rng.usize(..4)];
    let near = rng.i64(-2..=2) as u64;
    match rng.u8(..8) {
        0 => near,
        1 => (1u64 << (width - 1)).wrapping_add(near),
        2 => u64::from(2f32.powi(width - rng.i32(0..2)).to_bits()).wrapping_add(near),
        3 => 2f64.powi(width - rng.i32(0..2)).to_bits().wrapping_add(near) ^ rng.u64(..2) << 63,
        4 => rng.u64(..) >> rng.u32(..64),
        _ => rng.u64(..),
    }
}

#[test]
fn random_functions_give_the_bits_that_the_cpu_does() {
    let (stream, mut rng) = (Device::new().unwrap().stream(), fastrand::Rng::with_seed(1));
    let inputs: Vec<_> = (0..1024).map(|_| [(); 4].map(|()| word(&mut rng))).collect();
    let on_device = stream.upload(&inputs).unwrap();
    let mut all = Comparison { stream, inputs, on_device, counts: (0, 0), failures: Vec::new() };
    visit_all(&mut all);

    let (varied, count) = all.counts;
    assert!(
        all.failures.is_empty(),
        "{} of {count}:\n{}",
        all.failures.len(),
        all.failures.join("\n")
    );
    assert!(count > 0 && 4 * varied >= 3 * count, "only {varied} of {count} depend on their input");
    println!("{count} functions agree on {}", all.stream.device());
}
