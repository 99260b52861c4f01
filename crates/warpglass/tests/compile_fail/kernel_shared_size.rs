use warpglass::kernel::*;

#[kernel]
fn transpose(from: &[f32], to: &mut [f32]) {
    assert!(block_dim().x == 32 && block_dim().y == 32);
    let first = shared![[f32; 32]; 32];
    let second = shared![[f32; block_dim().x]; block_dim().y];
    let Index3 { x, y, .. } = thread_idx();
    first[y][x] = from[32 * y + x];
    second[x][y] = first[y][x];
    sync_threads();
    to[32 * y + x] = second[y][x];
}

#[kernel]
fn by_variable(n: usize) {
    let width = block_dim().x;
    let _row = shared![f32; width + 2];
    let _column = shared![f32; n];
}

const fn padded(n: usize) -> usize {
    n + 1
}

#[kernel]
fn by_call() {
    let _refused = shared![f32; padded(32)];
    let _accepted = shared![f32; const { padded(32) }];
    let _misspelt = shared![f32, 32];
}

fn main() {
    let _ = shared![f32; 4];
}
