#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_pipeline.h>

#include "expect.h"

namespace cg = cooperative_groups;

// launch whole_grid 132 64 cooperative
__global__ void whole_grid(int* memory) {
  cg::grid_group grid = cg::this_grid();
  int me = grid.thread_rank(), last = grid.size() - 1;
  for (int round = 1; round <= 3; round++) {
    memory[me] = me * round;
    grid.sync();
    EXPECT(memory[last - me] == (last - me) * round);
    grid.sync();
  }
}

// launch tiles 2 256
__global__ void tiles(int*) {
  cg::thread_block block = cg::this_thread_block();
  int t = block.thread_rank();
  auto eight = cg::tiled_partition<8>(block);
  EXPECT(cg::reduce(eight, t, cg::plus<int>()) == t / 8 * 64 + 28);
  EXPECT(cg::inclusive_scan(eight, 1.0f) == t % 8 + 1);
  EXPECT(cg::reduce(cg::tiled_partition<128>(block), t, cg::greater<int>()) == t / 128 * 128 + 127);
  auto alike = cg::labeled_partition(cg::tiled_partition<32>(block), t % 3);
  EXPECT(alike.shfl(t, 0) % 3 == t % 3 && cg::exclusive_scan(alike, 1) == alike.thread_rank());
}

// launch staged 4 128
__global__ void staged(int* memory) {
  __shared__ int4 tile[128];
  int t = threadIdx.x, first = 4 * (blockIdx.x * 128 + t);
  __pipeline_memcpy_async(&tile[t], &memory[first], 16, t % 2 * 8);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
  int4 other = tile[t ^ 2];
  EXPECT(other.y == 3 * ((first ^ 8) + 1) && other.w == (t % 2 ? 0 : 3 * ((first ^ 8) + 3)));
}
