#include "../bulk.h"
#include "data.h"

__global__ void check(const unsigned* data, int n, int added) { FOR_EACH(i, n) assert(data[i] == mix(i) + added); }

// One thread keeps three stages full for two warps, which write over what was copied.
// buffer data 4*8192
// launch fill 8 128 data 8192
// launch in_place 8 96 data
// launch check 8 128 data 8192 1
__global__ void in_place(unsigned* data) {
  __shared__ Mbarrier full[3], empty[3];
  __shared__ alignas(16) unsigned stages[3][64];
  int t = threadIdx.x;
  if (t < 3) {
    INIT(&full[t], 1);
    INIT(&empty[t], 2);
  }
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  __syncthreads();
  for (int tile = 0; tile < 16; tile++) {
    int stage = tile % 3, lap = tile / 3 % 2;
    unsigned* part = data + 1024 * blockIdx.x + 64 * tile;
    if (t == 64) {
      WAIT(&empty[stage], lap ^ 1);
      ARRIVE_AND_EXPECT(&full[stage], 256);
      LOAD(stages[stage], part, 48, &full[stage]);
      LOAD(stages[stage] + 12, part + 12, 208, &full[stage]);
    } else if (t < 64) {
      WAIT(&full[stage], lap);
      part[t] = stages[stage][t] + 1;
      __syncwarp();
      if (t % 32 == 0) ARRIVE(&empty[stage], 1);
    }
  }
}

// Two stages on the way out.
// buffer out 4*8192
// launch stores 8 64 out
// launch check 8 128 out 8192 0
__global__ void stores(unsigned* out) {
  __shared__ alignas(16) unsigned stages[2][64];
  int t = threadIdx.x, first = 1024 * blockIdx.x;
  for (int tile = 0; tile < 16; tile++) {
    if (t == 0) WAIT_FOR_READS(1);
    __syncthreads();
    stages[tile % 2][t] = mix(first + 64 * tile + t);
    PROXY_FENCE();
    __syncthreads();
    if (t == 0) {
      STORE(out + first + 64 * tile, stages[tile % 2], 256);
      COMMIT();
    }
  }
  if (t == 0) WAIT_FOR_WRITES(0);
  __syncthreads();
  assert(out[first + 1023 - t] == mix(first + 1023 - t));
}

// Every block adds to the same place, a lane for each vector.
// launch sums 5 32 out
// launch check 1 128 out 128 15
__global__ void sums(unsigned* out) {
  __shared__ uint4 parts[32];
  parts[threadIdx.x] = {3, 3, 3, 3};
  PROXY_FENCE();
  ADD(out + 4 * threadIdx.x, &parts[threadIdx.x], 16);
  COMMIT();
  asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
  parts[threadIdx.x].x = 0;
  asm volatile("" ::SHARED(parts) : "memory");
}

// As CUB does it, each block's copy starts at a line and so takes in a little of its neighbours' parts. Only the
// start of the array has values.
// buffer padded 4*1100
// launch fill 8 128 padded 1029
// launch widened 4 64 padded
__global__ void widened(unsigned* data) {
  __shared__ Mbarrier full;
  __shared__ alignas(128) unsigned tile[264];
  unsigned* part = data + 256 * blockIdx.x;
  if (threadIdx.x == 0) {
    INIT(&full, 1);
    asm volatile("fence.proxy.async;" ::: "memory");
    LOAD(tile, part, 1056, &full);
    ARRIVE_AND_EXPECT(&full, 1056);
  }
  __syncthreads();
  WAIT(&full, 0);
  for (int i = 5 + threadIdx.x; i < 261; i += 64) {
    assert(tile[i] == mix(256 * blockIdx.x + i));
    part[i] = 0;
  }
}

// launch cluster_of_one 2 80
__global__ void cluster_of_one() {
  __shared__ unsigned values[80];
  *(unsigned*)__cluster_map_shared_rank(&values[threadIdx.x], 0) = mix(threadIdx.x);
  __cluster_barrier_arrive();
  if (threadIdx.x >= 70) return;
  __cluster_barrier_wait();
  assert(values[79 - threadIdx.x] == mix(79 - threadIdx.x) && __cluster_query_shared_rank(values) == 0);
}
