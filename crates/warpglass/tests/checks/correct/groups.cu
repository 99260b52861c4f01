#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include <cuda/barrier>

#include "data.h"

namespace cg = cooperative_groups;

// Each round takes a value from the next block, and overwrites it in place.
// buffer ring 4*384
// cooperative rotate 6 64 ring
// download ring
__global__ void rotate(unsigned* ring) {
  cg::grid_group grid = cg::this_grid();
  int i = grid.thread_rank(), n = grid.size();
  unsigned value = mix(i);
  for (int round = 1; round <= 3; round++) {
    ring[i] = value;
    grid.sync();
    value = ring[(i + 65) % n];
    grid.sync();
    assert(value == mix((i + 65 * round) % n));
  }
}

// launch tiles 2 96
__global__ void tiles() {
  __shared__ unsigned staged[96], of_warp[3];
  cg::thread_block block = cg::this_thread_block();
  auto warp = cg::tiled_partition<32>(block);
  auto eight = cg::tiled_partition<8>(block);
  int t = threadIdx.x;
  staged[t] = mix(t);
  eight.sync();
  unsigned mirrored = staged[t ^ 7];
  assert(cg::reduce(eight, mirrored, cg::plus<unsigned>()) == sum_of(t & ~7, (t & ~7) + 8));
  assert(cg::inclusive_scan(eight, mix(t)) == sum_of(t & ~7, t + 1));
  unsigned sum = cg::reduce(warp, mirrored, cg::plus<unsigned>());
  if (warp.thread_rank() == 0) of_warp[warp.meta_group_rank()] = sum;
  block.sync();
  assert(of_warp[0] + of_warp[1] + of_warp[2] == sum_of(0, 96));
}

// Whichever lanes happen to be together take their places with one atomic.
// zeros count 4
// buffer places 4*64
// launch append 2 96 count places
// launch check_appended 1 1 count places
__global__ void append(int* count, int* places) {
  if (threadIdx.x % 3) return;
  cg::coalesced_group active = cg::coalesced_threads();
  int first;
  if (active.thread_rank() == 0) first = atomicAdd(count, active.size());
  places[active.shfl(first, 0) + active.thread_rank()] = global_index() / 3;
}

__global__ void check_appended(const int* count, const int* places) {
  unsigned long long seen = 0;
  for (int i = 0; i < *count; i++) seen |= 1ull << places[i];
  assert(*count == 64 && seen == ~0ull);
}

// buffer in 4*2048
// launch fill 2 128 in 2048
// launch copy_in_tiles 2 64 in
__global__ void copy_in_tiles(const unsigned* in) {
  __shared__ alignas(16) unsigned tile[256];
  cg::thread_block block = cg::this_thread_block();
  for (int start = 1024 * blockIdx.x; start < 1024 * (blockIdx.x + 1); start += 256) {
    cg::memcpy_async(block, tile, in + start, cuda::aligned_size_t<16>(sizeof tile));
    cg::wait(block);
    for (int i = threadIdx.x; i < 256; i += 64) assert(tile[255 - i] == mix(start + 255 - i));
    block.sync();
  }
}
