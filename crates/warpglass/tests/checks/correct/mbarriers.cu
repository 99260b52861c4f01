#include <cooperative_groups.h>

#include <cuda/barrier>
#include <cuda/pipeline>

#include "data.h"

#pragma nv_diag_suppress static_var_with_dynamic_init

namespace cg = cooperative_groups;
using barrier = cuda::barrier<cuda::thread_scope_block>;

// Work between the arrival and the wait, in a block whose last warp is not whole.
// launch split 2 80
__global__ void split() {
  __shared__ barrier met;
  __shared__ unsigned values[2][80];
  int t = threadIdx.x;
  if (t == 0) init(&met, blockDim.x);
  __syncthreads();
  for (int round = 0; round < 4; round++) {
    values[round % 2][t] = mix(100 * round + t);
    auto token = met.arrive();
    unsigned expected = mix(100 * round + 79 - t);
    met.wait(cuda::std::move(token));
    assert(values[round % 2][79 - t] == expected);
  }
}

// One warp after another leaves.
// launch dropping 1 96
__global__ void dropping() {
  __shared__ barrier met;
  __shared__ unsigned last_words[96];
  int t = threadIdx.x;
  if (t == 0) init(&met, blockDim.x);
  __syncthreads();
  for (int round = 0; round < t / 32; round++) {
    met.arrive_and_wait();
    assert(last_words[32 * round + t % 32] == mix(32 * round + t % 32));
  }
  last_words[t] = mix(t);
  met.arrive_and_drop();
}

// Aligned to 16 bytes it is one bulk copy, and otherwise a `cp.async` in each thread.
template <int alignment>
__device__ void stage_with_barrier(const unsigned* in) {
  __shared__ barrier met;
  __shared__ alignas(16) unsigned tile[256];
  auto block = cg::this_thread_block();
  if (threadIdx.x == 0) init(&met, blockDim.x);
  block.sync();
  int wrong = 0;
  for (int first = 0; first < 1024; first += 256) {
    cuda::memcpy_async(block, tile, in + first, cuda::aligned_size_t<alignment>(sizeof tile), met);
    met.arrive_and_wait();
    wrong += tile[255 - threadIdx.x] != mix(first + 255 - threadIdx.x);
    met.arrive_and_wait();
  }
  assert(wrong == 0);
}

// buffer in 4*1024
// launch fill 2 128 in 1024
// launch staged 2 64 in
__global__ void staged(const unsigned* in) {
  stage_with_barrier<16>(in);
  stage_with_barrier<4>(in);
}

// launch partitioned 2 96 in
__global__ void partitioned(const unsigned* in) {
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  __shared__ unsigned stages[2][32];
  int t = threadIdx.x;
  auto pipeline = cuda::make_pipeline(cg::this_thread_block(), &state, size_t(32));
  for (int tile = 0; tile < 6; tile++) {
    if (t < 32) {
      pipeline.producer_acquire();
      cuda::memcpy_async(&stages[tile % 2][t], in + 32 * tile + t, 4, pipeline);
      pipeline.producer_commit();
    } else {
      pipeline.consumer_wait();
      assert(stages[tile % 2][31 - t % 32] == mix(32 * tile + 31 - t % 32));
      pipeline.consumer_release();
    }
  }
}
