//! A matrix product through tiles of shared memory, in Rust. With `--cuda`, prints the C++ that it becomes.

use warpglass::kernel::*;
use warpglass::{Device, Result};

/// `c = a × b`, where `a` has `m` rows of `k` elements and `b` has `k` rows of `n`.
#[kernel]
fn matmul<T: Float, const TILE: usize>(
    a: &[T],
    b: &[T],
    c: &mut [T],
    m: usize,
    k: usize,
    n: usize,
) {
    assert!(block_dim().x == TILE && block_dim().y == TILE, "a block must be {TILE} by {TILE}");
    let a_tile = shared![[T; TILE]; TILE];
    let b_tile = shared![[T; TILE]; TILE];
    let Index3 { x, y, .. } = thread_idx();
    let (row, column) = (global_idx().y, global_idx().x);

    let mut sum = T::ZERO;
    for start in (0..k).step_by(TILE) {
        a_tile[y][x] = if row < m && start + x < k { a[row * k + start + x] } else { T::ZERO };
        b_tile[y][x] =
            if start + y < k && column < n { b[(start + y) * n + column] } else { T::ZERO };
        sync_threads();
        for i in 0..TILE {
            sum = a_tile[y][i].mul_add(b_tile[i][x], sum);
        }
        sync_threads();
    }
    if row < m && column < n {
        c[row * n + column] = sum;
    }
}

fn main() -> Result<()> {
    const TILE: usize = 16;
    if std::env::args().any(|argument| argument == "--cuda") {
        print!("{}", matmul::<f32, TILE>::cuda_source()?);
        return Ok(());
    }
    let device = Device::new()?;
    let stream = device.stream();
    println!("device: {device}");

    // None of the sizes is a multiple of the tile's.
    let (m, k, n): (usize, usize, usize) = (100, 75, 130);
    let matrix = |len: usize| -> Vec<f32> { (0..len).map(|i| (i as f32 * 0.37).sin()).collect() };
    let (a, b) = (matrix(m * k), matrix(k * n));
    let (on_a, on_b, mut c) = (stream.upload(&a)?, stream.upload(&b)?, stream.alloc(m * n)?);

    let grid = (n.div_ceil(TILE) as u32, m.div_ceil(TILE) as u32);
    let config = LaunchConfig::new(grid, (TILE as u32, TILE as u32));
    matmul::<f32, TILE>::launch(&stream, config, &on_a, &on_b, &mut c, m, k, n)?;

    // Floats behave as in Rust, so the same steps on the CPU give the very same numbers.
    let dot =
        |at: usize| (0..k).fold(0.0, |sum, i| a[at / n * k + i].mul_add(b[i * n + at % n], sum));
    assert_eq!(stream.download(&c)?, (0..m * n).map(dot).collect::<Vec<f32>>());
    println!("{m}×{k} times {k}×{n}: all {} elements equal the CPU's", m * n);
    Ok(())
}
