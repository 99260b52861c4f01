#include "data.h"

// Steps that stay within the 64 keys of one warp need only a warp's barrier.
// buffer keys 4*768
// launch fill 2 128 keys 768
// launch sort 3 128 keys
// launch check 3 256 keys
// download keys
__global__ void sort(unsigned* keys) {
  __shared__ unsigned staged[256];
  int t = threadIdx.x;
  keys += 256 * blockIdx.x;
  staged[t] = keys[t], staged[t + 128] = keys[t + 128];
  int last_distance = 128;
  for (int run = 2; run <= 256; run *= 2) {
    for (int distance = run / 2; distance > 0; last_distance = distance, distance /= 2) {
      if (distance > 32 || last_distance > 32) __syncthreads();
      else __syncwarp();
      int low = 2 * t - t % distance;
      unsigned a = staged[low], b = staged[low + distance];
      if ((a > b) == ((low & run) == 0)) staged[low] = b, staged[low + distance] = a;
    }
  }
  __syncthreads();
  keys[t] = staged[t], keys[t + 128] = staged[t + 128];
}

__global__ void check(const unsigned* keys) {
  int start = 256 * blockIdx.x, rank = 0;
  for (int i = 0; i < 256; i++) rank += mix(start + i) < mix(global_index());
  assert(keys[start + rank] == mix(global_index()));
}

// The tail of a tree reduction, written for lanes that need not run together.
// launch warp_tail 2 32
__global__ void warp_tail() {
  __shared__ unsigned sums[32];
  int t = threadIdx.x;
  unsigned sum = mix(t);
  for (int distance = 16; distance > 0; distance /= 2) {
    sums[t] = sum;
    __syncwarp();
    sum += sums[t ^ distance];
    __syncwarp();
  }
  assert(sum == sum_of(0, 32));
}

// Lane 0 and lane 2 never meet; the order passes through lane 1.
// launch hand_to_hand 1 32 42
__global__ void hand_to_hand(int word) {
  __shared__ int message;
  int lane = threadIdx.x;
  if (lane == 0) message = word;
  if (lane <= 1) __syncwarp(0b011);
  if (lane == 1 || lane == 2) __syncwarp(0b110);
  // Without `volatile`, the compiler makes every lane load it.
  if (lane == 2) assert(*(volatile int*)&message == word);
}
