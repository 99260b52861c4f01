//! Six kernels in safe Rust, in which every index is checked.

use warpglass::kernel::*;

pub const TILE: usize = 32;
pub const TILE_ROWS: usize = 8;

#[kernel]
pub fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    let i = global_idx().x;
    if i < y.len() {
        y[i] = a.mul_add(x[i], y[i]);
    }
}

#[kernel]
pub fn matmul(a: &[f32], b: &[f32], c: &mut [f32], n: usize) {
    let a_tile = shared![[f32; TILE]; TILE];
    let b_tile = shared![[f32; TILE]; TILE];
    let Index3 { x, y, .. } = thread_idx();
    let (row, column) = (block_idx().y * TILE + y, block_idx().x * TILE + x);
    let mut sum = 0.0;
    for start in (0..n).step_by(TILE) {
        a_tile[y][x] = a[row * n + start + x];
        b_tile[y][x] = b[(start + y) * n + column];
        sync_threads();
        for i in 0..TILE {
            sum = a_tile[y][i].mul_add(b_tile[i][x], sum);
        }
        sync_threads();
    }
    c[row * n + column] = sum;
}

#[kernel]
pub fn transpose(from: &[f32], to: &mut [f32], n: usize) {
    let staged = shared![[f32; TILE + 1]; TILE];
    let Index3 { x, y, .. } = thread_idx();
    let (left, top) = (block_idx().x * TILE, block_idx().y * TILE);
    for i in (0..TILE).step_by(TILE_ROWS) {
        staged[y + i][x] = from[(top + y + i) * n + left + x];
    }
    sync_threads();
    for i in (0..TILE).step_by(TILE_ROWS) {
        to[(left + y + i) * n + top + x] = staged[x][y + i];
    }
}

#[device]
fn over_block<const GREATEST: bool>(mut value: f32) -> f32 {
    let partial = shared![f32; 32];
    for step in 0..5 {
        let other = shuffle_xor(value, 1 << step);
        value = if GREATEST { value.max(other) } else { value + other };
    }
    if thread_idx().x.is_multiple_of(32) {
        partial[thread_idx().x / 32] = value;
    }
    sync_threads();
    value = partial[0];
    for &other in &partial[1..block_dim().x / 32] {
        value = if GREATEST { value.max(other) } else { value + other };
    }
    value
}

#[kernel]
pub fn softmax(from: &[f32], to: &mut [f32], n: usize) {
    let (from, to) = (&from[block_idx().x * n..][..n], &mut to[block_idx().x * n..][..n]);
    let (mut greatest, mut sum) = (f32::MIN, 0.0);
    for i in (thread_idx().x..n).step_by(block_dim().x) {
        greatest = greatest.max(from[i]);
    }
    greatest = over_block::<true>(greatest);
    for i in (thread_idx().x..n).step_by(block_dim().x) {
        sum += (from[i] - greatest).exp();
    }
    let scale = 1.0 / over_block::<false>(sum);
    for i in (thread_idx().x..n).step_by(block_dim().x) {
        to[i] = (from[i] - greatest).exp() * scale;
    }
}

#[kernel]
pub fn stencil(from: &[f32], to: &mut [f32], n: usize) {
    let Index3 { x, y, .. } = global_idx();
    if x == 0 || y == 0 || x >= n - 1 || y >= n - 1 {
        return;
    }
    let i = y * n + x;
    to[i] = 0.2 * (from[i] + from[i - 1] + from[i + 1] + from[i - n] + from[i + n]);
}

#[kernel]
pub fn histogram(values: &[f32], counts: &mut [u32]) {
    let own = shared![u32; 256];
    own[thread_idx().x] = 0;
    sync_threads();
    for i in (global_idx().x..values.len()).step_by(global_dim().x) {
        atomic(&mut own[(values[i] * 256.0) as usize]).fetch_add(1, Relaxed);
    }
    sync_threads();
    atomic(&mut counts[thread_idx().x]).fetch_add(own[thread_idx().x], Relaxed);
}
