// A reduction in one launch: the block that finishes last adds up the others' sums.
#include "data.h"

// Only thread 0 gets the sum.
__device__ unsigned block_sum(unsigned value, unsigned* scratch) {
  scratch[threadIdx.x] = value;
  for (int width = blockDim.x / 2; width > 0; width /= 2) {
    __syncthreads();
    if (threadIdx.x < width) scratch[threadIdx.x] += scratch[threadIdx.x + width];
  }
  return threadIdx.x == 0 ? scratch[0] : 0;
}

// The counter wraps to 0, so the second launch needs no reset.
// buffer in 4*9001
// buffer sums 4*45
// buffer total 4
// zeros finished 4
// launch fill 4 128 in 9001
// launch reduce 45 64 in sums finished total 9001
// launch check 1 1 total 9001
// launch reduce 7 64 in sums finished total 500
// launch check 1 1 total 500
// download total
__global__ void reduce(const unsigned* in, unsigned* sums, unsigned* finished, unsigned* total, int n) {
  __shared__ unsigned scratch[64];
  __shared__ bool is_last;
  unsigned sum = 0;
  FOR_EACH(i, n) sum += in[i];
  sum = block_sum(sum, scratch);
  if (threadIdx.x == 0) {
    sums[blockIdx.x] = sum;
    __threadfence();
    is_last = atomicInc(finished, gridDim.x - 1) == gridDim.x - 1;
    __threadfence();
  }
  __syncthreads();
  if (!is_last) return;
  sum = block_sum(threadIdx.x < gridDim.x ? sums[threadIdx.x] : 0, scratch);
  if (threadIdx.x == 0) *total = sum;
}

__global__ void check(const unsigned* total, int n) { assert(*total == sum_of(0, n)); }
