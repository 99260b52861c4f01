// Blocks that wait for each other with volatile flags and fences.
#include "data.h"

// Only thread 0 touches the counter. The block's barriers speak for the rest.
__device__ void grid_barrier(int* arrived, int round) {
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    atomicAdd(arrived, 1);
    while (*(volatile int*)arrived < round * gridDim.x) {}
    __threadfence();
  }
  __syncthreads();
}

// zeros arrived 4
// buffer rows 4*2*400
// launch rotate 10 40 arrived rows
__global__ void rotate(int* arrived, unsigned* rows) {
  int i = global_index();
  unsigned value = mix(i);
  for (int round = 1; round <= 5; round++) {
    unsigned* row = rows + 400 * (round % 2);
    row[i] = value;
    grid_barrier(arrived, round);
    value = row[(i + 47) % 400];
    assert(value == mix((i + 47 * round) % 400));
  }
}

// Tiles are handed out by ticket to a few blocks that stay. Each needs the total before it.
// zeros tickets 4
// zeros ready 4*60
// buffer totals 4*60
// launch chained_scan 5 32 tickets ready totals 60
// download rows totals
__global__ void chained_scan(int* tickets, volatile int* ready, unsigned* totals, int tiles) {
  for (;;) {
    int tile = __shfl_sync(~0u, threadIdx.x == 0 ? atomicAdd(tickets, 1) : 0, 0);
    if (tile >= tiles) return;
    unsigned sum = __reduce_add_sync(~0u, mix(32 * tile + threadIdx.x));
    if (tile > 0) {
      if (threadIdx.x == 7) {
        while (!ready[tile - 1]) {}
        __threadfence();
      }
      __syncwarp();
      sum += totals[tile - 1];
    }
    assert(sum == sum_of(0, 32 * (tile + 1)));
    if (threadIdx.x == 31) totals[tile] = sum;
    __syncwarp();
    if (threadIdx.x == 0) {
      __threadfence();
      ready[tile] = 1;
    }
  }
}

// Each leaf climbs a tree. The first to reach a node stops; the second adds up both children.
// zeros visits 4*256
// buffer nodes 4*512
// launch climb 8 32 visits nodes
__global__ void climb(int* visits, unsigned* nodes) {
  int node = 256 + (37 * global_index()) % 256;
  nodes[node] = mix(node);
  for (node /= 2; node > 0; node /= 2) {
    __threadfence();
    if (atomicAdd(&visits[node], 1) == 0) return;
    __threadfence();
    nodes[node] = nodes[2 * node] + nodes[2 * node + 1];
  }
  assert(nodes[1] == sum_of(256, 512));
}

// A loop that polls one flag after another, with a limit on its patience that is never reached.
// zeros flags 4*8
// buffer parts 4*8
// launch gather 9 1 flags parts
__global__ void gather(volatile int* flags, unsigned* parts) {
  if (blockIdx.x > 0) {
    parts[blockIdx.x - 1] = mix(blockIdx.x);
    __threadfence();
    flags[blockIdx.x - 1] = 1;
    return;
  }
  int done = 0;
  for (int tries = 0; done < 8 && tries < 100000000; tries++) done += flags[done];
  __threadfence();
  for (int i = 0; i < 8; i++) assert(parts[i] == mix(i + 1));
}
