#include "expect.h"

// launch reconvergence 1 64
__global__ void reconvergence(int* memory) {
  int t = threadIdx.x, sum = 0;
  for (int i = 0; i < t % 7; i++) {
    if (i == t % 3) continue;
    for (int j = i; j < 4; j++) sum += memory[j] + 1;
  }
  __syncwarp();
  EXPECT(__activemask() == ~0u);
  int expected = 0;
  for (int i = 0; i < 4; i++) expected += i < t % 7 && i != t % 3 ? 4 - i : 0;
  EXPECT(sum == expected);
}

// launch jump_table 1 40
__global__ void jump_table(int*) {
  unsigned choice = threadIdx.x % 3, result;
  asm("{ targets: .branchtargets zero, one, two; brx.idx %1, targets;"
      "zero: mov.u32 %0, 7; bra done; one: mov.u32 %0, 8; bra done; two: mov.u32 %0, 9; done: }"
      : "=r"(result) : "r"(choice));
  EXPECT(result == 7 + choice);
}

__device__ __noinline__ int from_neighbour(int value) { return __shfl_xor_sync(~0u, value, 1); }

// The two sides of a branch meet in shuffles that are different instructions.
// launch across_branches 1 32
__global__ void across_branches(int* memory) {
  int t = threadIdx.x, got;
  if (t & 1) {
    memory[64 + t] = 1;
    got = __shfl_xor_sync(~0u, t, 1) + from_neighbour(100);
  } else {
    got = __shfl_xor_sync(~0u, -t, 1) * 2 + from_neighbour(200);
    memory[128 + t] = 2;
  }
  EXPECT(got == (t & 1 ? 200 - (t - 1) : 100 + 2 * (t + 1)));
}

// Lanes and warps that have exited are not waited for.
// launch early_exit 3 100
__global__ void early_exit(int*) {
  __shared__ int staged[100];
  int t = threadIdx.x;
  if (t >= 40) return;
  staged[t] = t;
  __syncthreads();
  EXPECT(staged[39 - t] == 39 - t);
}

// launch counting 2 96
__global__ void counting(int*) {
  int t = threadIdx.x;
  EXPECT(__syncthreads_count(t % 3 == 0) == 32);
  EXPECT(__syncthreads_or(t == 95) && !__syncthreads_and(t != 40) && __syncthreads_and(t < 96));
  unsigned peers = __match_any_sync(~0u, t % 4);
  EXPECT(peers == 0x11111111u << t % 4 && __reduce_add_sync(peers, 1) == 8);
}
