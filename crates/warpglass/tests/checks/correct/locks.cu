#include "data.h"

__global__ void check_counts(const int* counts, int each) { assert(counts[threadIdx.x] == each); }

// Every thread competes, so lanes of one warp wait for each other.
// zeros lock 4
// zeros count 4
// launch spin_lock 3 40 lock count
// launch check_counts 1 1 count 120
__global__ void spin_lock(int* lock, int* count) {
  while (atomicCAS(lock, 0, 1) != 0) {}
  __threadfence();
  *count += 1;
  __threadfence();
  atomicExch(lock, 0);
}

// The shape that was needed before lanes were scheduled independently.
// zeros locks 4*7
// zeros counts 4*7
// launch lock_for_each_element 4 70 locks counts
// launch check_counts 1 7 counts 80
__global__ void lock_for_each_element(int* locks, int* counts) {
  for (int turn = 0; turn < 2;) {
    int at = (global_index() + 3 * turn) % 7;
    if (atomicExch(locks + at, 1) == 0) {
      __threadfence();
      counts[at] += 1;
      __threadfence();
      atomicExch(locks + at, 0);
      turn++;
    }
  }
}

// zeros next 4
// zeros serving 4
// zeros served 4
// launch ticket_lock 3 40 next serving served
// launch check_counts 1 1 served 120
__global__ void ticket_lock(int* next, volatile int* serving, int* served) {
  int ticket = atomicAdd(next, 1);
  while (*serving != ticket) {}
  __threadfence();
  assert(*served == ticket);
  *served = ticket + 1;
  __threadfence();
  *serving = ticket + 1;
}

// launch shared_spin_lock 2 72
__global__ void shared_spin_lock() {
  __shared__ int lock, count;
  if (threadIdx.x == 0) lock = count = 0;
  __syncthreads();
  while (atomicCAS_block(&lock, 0, 1) != 0) {}
  __threadfence_block();
  count += 1;
  __threadfence_block();
  atomicExch_block(&lock, 0);
  __syncthreads();
  assert(count == blockDim.x);
}

// launch shared_ticket_lock 2 72
__global__ void shared_ticket_lock() {
  __shared__ int next, serving, served;
  if (threadIdx.x == 0) next = serving = served = 0;
  __syncthreads();
  int ticket = atomicAdd(&next, 1);
  while (*(volatile int*)&serving != ticket) {}
  __threadfence_block();
  assert(served == ticket);
  served = ticket + 1;
  __threadfence_block();
  atomicAdd(&serving, 1);
}

// One thread holds the lock for its whole block: barriers carry the order to and from the others.
// zeros row 4*64
// launch lock_for_a_block 9 64 lock row
// launch check_counts 1 64 row 9
// download count counts served row
__global__ void lock_for_a_block(int* lock, int* row) {
  if (threadIdx.x == 0) {
    while (atomicCAS(lock, 0, 1) != 0) __nanosleep(20);
    __threadfence();
  }
  __syncthreads();
  row[(threadIdx.x + blockIdx.x) % 64] += 1;
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    atomicExch(lock, 0);
  }
}
