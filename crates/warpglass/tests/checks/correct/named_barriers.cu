#include "data.h"

#define SYNC(id, threads) asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(threads) : "memory")
#define ARRIVE(id, threads) asm volatile("bar.arrive %0, %1;" ::"r"(id), "r"(threads) : "memory")

// One warp fills two buffers in turn, and two warps drain them. Neither side waits when it signals.
// launch producer_and_consumers 3 96
__global__ void producer_and_consumers() {
  constexpr int full = 1, empty = 3, rounds = 9;
  __shared__ unsigned buffers[2][64];
  int t = threadIdx.x;
  for (int round = 0; round < rounds; round++) {
    int side = round % 2;
    if (t < 32) {
      if (round >= 2) SYNC(empty + side, 96);
      for (int i = t; i < 64; i += 32) buffers[side][i] = mix(64 * round + i);
      ARRIVE(full + side, 96);
    } else {
      SYNC(full + side, 96);
      assert(buffers[side][95 - t] == mix(64 * round + 95 - t));
      if (round + 2 < rounds) ARRIVE(empty + side, 96);
    }
  }
}

// Two teams of two warps, each with its own barrier and its own number of rounds.
// launch teams 2 128
__global__ void teams() {
  __shared__ unsigned boards[2][64];
  int team = threadIdx.x / 64, t = threadIdx.x % 64;
  for (int round = 0; round < 2 + 3 * team; round++) {
    boards[team][t] = mix(t + round);
    SYNC(1 + team, 64);
    assert(boards[team][63 - t] == mix(63 - t + round));
    SYNC(1 + team, 64);
  }
}

// The first warp and the last share no barrier; the order passes through the one between them.
// launch chain 2 96
__global__ void chain() {
  __shared__ unsigned message[32];
  int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  if (warp == 0) message[lane] = mix(lane);
  if (warp > 0) SYNC(warp, 64);
  if (warp < 2) ARRIVE(warp + 1, 64);
  if (warp == 2) assert(message[31 - lane] == mix(31 - lane));
}

// Threads that have left do not hold up a barrier, and a counting barrier orders like any other.
// launch leavers 2 128 50
__global__ void leavers(int staying) {
  __shared__ unsigned values[128];
  int t = threadIdx.x;
  if (t >= staying) return;
  values[t] = mix(t);
  __syncthreads();
  unsigned mirrored = values[staying - 1 - t];
  int right = __syncthreads_count(mirrored == mix(staying - 1 - t));
  values[t] = right;
  __syncthreads();
  assert(values[(t + 1) % staying] == staying);
}
