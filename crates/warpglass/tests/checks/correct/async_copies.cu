#include "data.h"

// Copies `bytes` bytes, and fills the rest of the 16 with zeros.
__device__ void copy_async(void* to, const void* from, int bytes) {
  unsigned address = __cvta_generic_to_shared(to);
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(from), "r"(bytes) : "memory");
}

#define COMMIT() asm volatile("cp.async.commit_group;" ::: "memory")
#define WAIT(pending) asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory")

__global__ void check(const unsigned* sum, int n) { assert(*sum == sum_of(0, n)); }

// Three stages and one barrier a tile. The input ends inside a vector of the last tile.
// buffer in 4*2302
// zeros sum 4
// launch fill 2 128 in 2302
// launch three_stages 1 64 in sum 2302
// launch check 1 1 sum 2302
__global__ void three_stages(const unsigned* in, unsigned* sum, int n) {
  __shared__ alignas(16) unsigned stages[3][256];
  int t = threadIdx.x, tiles = (n + 255) / 256;
  auto fetch = [&](int tile) {
    int start = 256 * tile + 4 * t;
    if (tile < tiles) copy_async(&stages[tile % 3][4 * t], in + start, 4 * min(4, n - start));
    COMMIT();
  };
  fetch(0);
  fetch(1);
  unsigned mine = 0;
  for (int tile = 0; tile < tiles; tile++) {
    WAIT(1);
    __syncthreads();
    fetch(tile + 2);
    for (int i = t; i < 256; i += 64) mine += stages[tile % 3][i];
  }
  atomicAdd(sum, mine);
}

// A thread reads only what it copied itself, so its own wait is enough.
// launch own_copies 2 64 in
__global__ void own_copies(const unsigned* in) {
  __shared__ uint4 stages[2][64];
  int t = threadIdx.x;
  copy_async(&stages[0][t], in + 4 * t, 16);
  COMMIT();
  for (int tile = 0; tile < 8; tile++) {
    if (tile < 7) copy_async(&stages[(tile + 1) % 2][t], in + 256 * (tile + 1) + 4 * t, 16);
    COMMIT();
    WAIT(1);
    assert(stages[tile % 2][t].w == mix(256 * tile + 4 * t + 3));
  }
}

// launch within_a_warp 2 64 in
__global__ void within_a_warp(const unsigned* in) {
  __shared__ uint4 staged[64];
  int t = threadIdx.x;
  copy_async(&staged[t], in + 4 * t, 16);
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncwarp();
  assert(staged[t ^ 31].x == mix(4 * (t ^ 31)));
}
