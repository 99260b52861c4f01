// CUB's host code needs cudart. Its kernels are compiled here as device functions instead, so that
// a kernel of ours can make the arguments that the host code would have made, and call them.
#pragma once
#define CUB_DETAIL_KERNEL_ATTRIBUTES __device__ __forceinline__
#undef __launch_bounds__
#define __launch_bounds__(...)

#include "data.h"

template <class Policy>
__device__ void expect_a_block_for_each_tile(int n) {
  constexpr int tile = int(Policy::BLOCK_THREADS) * int(Policy::ITEMS_PER_THREAD);
  assert(blockDim.x == Policy::BLOCK_THREADS && gridDim.x == n / tile + 1 && n % tile != 0);
}
