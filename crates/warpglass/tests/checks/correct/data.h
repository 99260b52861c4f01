#pragma once

// Scrambles its argument, and gives no two the same result.
__device__ inline unsigned mix(unsigned x) {
  x = (x + 1) * 0x9e3779b1u;
  x = (x ^ x >> 15) * 0x2545f491u;
  return x ^ x >> 13;
}

__device__ inline int global_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

#define FOR_EACH(i, n) for (int i = global_index(); i < (n); i += gridDim.x * blockDim.x)

__global__ void fill(unsigned* data, int n) { FOR_EACH(i, n) data[i] = mix(i); }

// What `fill` stores from `begin` to `end`, added up.
__device__ inline unsigned sum_of(int begin, int end) {
  unsigned sum = 0;
  for (int i = begin; i < end; i++) sum += mix(i);
  return sum;
}
