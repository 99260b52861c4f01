#include "expect.h"

// Every lane of every warp takes one lock.
// launch spin_lock 6 96
__global__ void spin_lock(int* memory) {
  while (atomicCAS(&memory[0], 0, 1) != 0) {}
  __threadfence();
  ((volatile int*)memory)[1] += 1;
  __threadfence();
  atomicExch(&memory[0], 0);
}

// Lanes go in the reverse of their order.
// launch relay 1 64
__global__ void relay(int* memory) {
  __shared__ volatile int turn;
  if (threadIdx.x == 0) turn = 63;
  __syncthreads();
  while (turn != threadIdx.x) {}
  __threadfence_block();
  memory[2] = memory[2] * 3 % 1009 + threadIdx.x;
  __threadfence_block();
  turn = threadIdx.x - 1;
}

// Each block waits for the one before it, and there are more than fit at once.
// launch look_back 3000 32
__global__ void look_back(int* memory) {
  volatile int* totals = memory + 1000;
  int before = 0;
  if (threadIdx.x == 0) {
    while (blockIdx.x > 0 && (before = totals[blockIdx.x - 1]) == 0) __nanosleep(20);
    totals[blockIdx.x] = before + blockIdx.x + 1;
  }
  EXPECT(__shfl_sync(~0u, before, 0) == blockIdx.x * (blockIdx.x + 1) / 2);
}

// Each block waits for all the others, without a cooperative launch.
// launch grid_barrier 100 64
__global__ void grid_barrier(int* memory) {
  if (threadIdx.x == 0) {
    memory[100 + blockIdx.x] = blockIdx.x;
    __threadfence();
    atomicAdd(&memory[3], 1);
    while (atomicAdd(&memory[3], 0) < gridDim.x) {}
    __threadfence();
  }
  __syncthreads();
  EXPECT(((volatile int*)memory)[199 - blockIdx.x] == 99 - blockIdx.x);
}

// One warp produces and another consumes, through named barriers, while a third does neither.
// launch pipeline 2 96
__global__ void pipeline(int*) {
  __shared__ int slot[32];
  int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  for (int round = 0; round < 5 && warp < 2; round++) {
    if (warp == 0) {
      slot[lane] = round * lane;
      asm volatile("bar.arrive 1, 64; bar.sync 2, 64;" ::: "memory");
    } else {
      asm volatile("bar.sync 1, 64;" ::: "memory");
      EXPECT(slot[31 - lane] == round * (31 - lane));
      asm volatile("bar.arrive 2, 64;" ::: "memory");
    }
  }
}

// launch retry 4 128
__global__ void retry(int* memory) {
  for (int seen = 0, old; (old = atomicCAS(&memory[4], seen, seen + 2)) != seen;) seen = old;
  for (long long start = clock64(); clock64() - start < 20000;) {}
}

// launch totals 1 1
__global__ void totals(int* memory) {
  int relayed = 0;
  for (int t = 63; t >= 0; t--) relayed = relayed * 3 % 1009 + t;
  EXPECT(memory[1] == 6 * 96 && memory[2] == relayed && memory[4] == 1024);
}
