// A shuffle from a lane that takes no part gives garbage. Here it is always dropped.
#include "data.h"

// The last warp has 13 lanes.
// launch guarded_sum 2 77
__global__ void guarded_sum() {
  int lane = threadIdx.x % 32, first = threadIdx.x - lane, lanes = min(32, blockDim.x - first);
  unsigned mask = ~0u >> (32 - lanes), sum = mix(threadIdx.x);
  for (int distance = 16; distance > 0; distance /= 2) {
    unsigned other = __shfl_down_sync(mask, sum, distance);
    if (lane + distance < lanes) sum += other;
  }
  if (lane == 0) assert(sum == sum_of(first, first + lanes));
}

// The upper lanes add garbage in, but none of it reaches lane 0, whose sum alone is kept.
// buffer sums 4*2
// launch unguarded_sum 2 32 sums
// download sums
__global__ void unguarded_sum(unsigned* sums) {
  unsigned mask = __ballot_sync(~0u, threadIdx.x < 8), sum = mix(threadIdx.x);
  if (threadIdx.x >= 8) return;
  for (int distance = 4; distance > 0; distance /= 2) sum += __shfl_down_sync(mask, sum, distance);
  if (threadIdx.x == 0) {
    assert(sum == sum_of(0, 8));
    sums[blockIdx.x] = sum;
  }
}

// The same with shared memory that nothing wrote: only three warps leave a sum in it.
// launch unwritten_slots 2 96
__global__ void unwritten_slots() {
  __shared__ unsigned of_warp[32];
  unsigned sum = __reduce_add_sync(~0u, mix(threadIdx.x));
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x >= 32) return;
  sum = of_warp[threadIdx.x];
  for (int distance = 1; distance < 4; distance *= 2) {
    unsigned other = __shfl_up_sync(~0u, sum, distance);
    sum += threadIdx.x >= distance ? other : 0;
  }
  assert(__shfl_sync(~0u, sum, 2) == sum_of(0, 96));
}

// Each side of a branch names only itself; then both sides meet, from different instructions.
// launch two_sides 1 64
__global__ void two_sides() {
  __shared__ unsigned values[64];
  int t = threadIdx.x;
  if (t % 2) {
    values[t] = __shfl_xor_sync(0xaaaaaaaa, mix(t), 2);
    __syncwarp();
    assert(values[t - 1] == mix((t - 1) ^ 4));
  } else {
    values[t] = __shfl_xor_sync(0x55555555, mix(t), 4);
    __syncwarp();
    assert(values[t + 1] == mix((t + 1) ^ 2));
  }
}

// Groups found at run time, each with its own mask. The mask may name lanes that have left.
// launch peers 2 32
__global__ void peers() {
  __shared__ unsigned of_group[5];
  if (threadIdx.x >= 30) return;
  int group = threadIdx.x % 5;
  unsigned mask = __match_any_sync(~0u, group);
  if (threadIdx.x == __ffs(mask) - 1) of_group[group] = __popc(mask);
  __syncwarp(mask);
  assert(of_group[group] == 6);
}
