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

// Every thread makes its own fences, and one draws the ticket between two barriers.
// buffer parts 4*64*5
// launch columns 5 64 parts finished
__global__ void columns(unsigned* parts, unsigned* finished) {
  __shared__ unsigned ticket;
  parts[global_index()] = mix(global_index());
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) ticket = atomicAdd(finished, 1);
  __syncthreads();
  if (ticket != gridDim.x - 1) return;
  __threadfence();
  for (int i = threadIdx.x; i < 64 * gridDim.x; i += 64) assert(parts[i] == mix(i));
  if (threadIdx.x == 1) *finished = 0;
}

// The same for the last warp of each row of blocks. The last to come reads and resets its row's counter.
// buffer shares 4*96*6
// zeros counters 4*6
// launch rows 3,6 32 shares counters
// launch rows 3,6 32 shares counters
__global__ void rows(unsigned* shares, unsigned* counters) {
  unsigned *row = shares + 96 * blockIdx.y, *counter = counters + blockIdx.y;
  row[global_index()] = mix(global_index());
  __threadfence();
  __syncwarp();
  if (__shfl_sync(~0u, threadIdx.x == 0 ? atomicAdd(counter, 1) : 0, 0) < 2) return;
  __threadfence();
  for (int i = threadIdx.x; i < 96; i += 32) assert(row[i] == mix(i));
  if (threadIdx.x != 0) return;
  assert(*counter == 3);
  *counter = 0;
}

// The total is made by atomics, and the last block reads it with an ordinary load.
// zeros sum 4
// launch atomic_total 6 64 sum finished
__global__ void atomic_total(unsigned* sum, unsigned* finished) {
  atomicAdd(sum, mix(global_index()));
  __syncthreads();
  if (threadIdx.x != 0) return;
  __threadfence();
  if (atomicInc(finished, gridDim.x - 1) != gridDim.x - 1) return;
  __threadfence();
  assert(*sum == sum_of(0, 64 * gridDim.x));
}

// The Programming Guide's form: the sums are volatile, and the last block makes no fence.
// buffer results 4*7
// launch volatile_sums 7 32 results finished
__global__ void volatile_sums(volatile unsigned* results, unsigned* finished) {
  __shared__ bool is_last;
  if (threadIdx.x == 0) {
    results[blockIdx.x] = mix(blockIdx.x);
    __threadfence();
    is_last = atomicInc(finished, gridDim.x - 1) == gridDim.x - 1;
  }
  __syncthreads();
  if (is_last && threadIdx.x < gridDim.x) assert(results[threadIdx.x] == mix(threadIdx.x));
}
