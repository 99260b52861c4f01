#include <cuda/atomic>

#include "data.h"

using cuda::memory_order_acq_rel, cuda::memory_order_acquire, cuda::memory_order_relaxed,
    cuda::memory_order_release;
using OnDevice = cuda::atomic_ref<int, cuda::thread_scope_device>;
using InBlock = cuda::atomic_ref<int, cuda::thread_scope_block>;

// Each block hears only from the one before it, and reads what all the earlier ones wrote.
// zeros turn 4
// buffer log 4*12
// launch relay 12 1 turn log
__global__ void relay(int* turn, unsigned* log) {
  while (OnDevice(*turn).load(memory_order_acquire) != blockIdx.x) {}
  for (int i = 0; i < blockIdx.x; i++) assert(log[i] == mix(i));
  log[blockIdx.x] = mix(blockIdx.x);
  OnDevice(*turn).store(blockIdx.x + 1, memory_order_release);
}

// zeros flags 4*40
// buffer messages 4*40
// launch fences 2 40 flags messages
__global__ void fences(int* flags, unsigned* messages) {
  int t = threadIdx.x;
  if (blockIdx.x == 1) {
    messages[t] = mix(t);
    cuda::atomic_thread_fence(memory_order_release, cuda::thread_scope_device);
    OnDevice(flags[t]).store(1, memory_order_relaxed);
  } else {
    while (!OnDevice(flags[39 - t]).load(memory_order_relaxed)) {}
    cuda::atomic_thread_fence(memory_order_acquire, cuda::thread_scope_device);
    assert(messages[39 - t] == mix(39 - t));
  }
}

// The last to arrive reads only the final count; the other updates carry each release to it.
// zeros arrived 4
// buffer shares 4*150
// zeros total 4
// launch count_down 3 50 arrived shares total
// launch check_total 1 1 total
__global__ void count_down(int* arrived, unsigned* shares, unsigned* total) {
  shares[global_index()] = mix(global_index());
  if (OnDevice(*arrived).fetch_add(1, memory_order_acq_rel) != 149) return;
  for (int i = 0; i < 150; i++) *total += shares[i];
}

__global__ void check_total(const unsigned* total) { assert(*total == sum_of(0, 150)); }

// An edge in a block, one between blocks, and one more in a block, with three different scopes.
// zeros steps 4*3
// buffer secret 4
// launch across_scopes 2 33 steps secret
__global__ void across_scopes(int* steps, int* secret) {
  int place = 2 * blockIdx.x + threadIdx.x / 32;
  if (threadIdx.x % 32) return;
  if (place == 0) {
    *secret = 42;
    InBlock(steps[0]).store(1, memory_order_release);
  } else if (place == 1) {
    while (!InBlock(steps[0]).load(memory_order_acquire)) {}
    cuda::atomic_ref<int, cuda::thread_scope_system>(steps[1]).store(1, memory_order_release);
  } else if (place == 2) {
    while (!OnDevice(steps[1]).load(memory_order_acquire)) {}
    InBlock(steps[2]).store(1, memory_order_release);
  } else {
    while (!InBlock(steps[2]).load(memory_order_acquire)) {}
    assert(*secret == 42);
  }
}

// A ring of four slots between two blocks, each slot used many times.
// zeros ends 4*2
// buffer slots 4*4
// launch queue 2 1 ends slots
__global__ void queue(int* ends, unsigned* slots) {
  OnDevice written(ends[0]), taken(ends[1]);
  for (int i = 0; i < 50; i++) {
    if (blockIdx.x == 0) {
      while (i - taken.load(memory_order_acquire) == 4) {}
      slots[i % 4] = mix(i);
      written.store(i + 1, memory_order_release);
    } else {
      while (written.load(memory_order_acquire) == i) {}
      assert(slots[i % 4] == mix(i));
      taken.store(i + 1, memory_order_release);
    }
  }
}

// Relaxed loads that do not poll, and atomics on bytes, which are made of wider ones.
// zeros largest 4
// zeros bytes 4
// launch relaxed 3 40 largest bytes
// launch check_relaxed 1 4 largest bytes
__global__ void relaxed(int* largest, unsigned char* bytes) {
  int i = global_index();
  if (OnDevice(*largest).load(memory_order_relaxed) < i) OnDevice(*largest).fetch_max(i, memory_order_relaxed);
  cuda::atomic_ref<unsigned char, cuda::thread_scope_device>(bytes[i % 4]).fetch_add(1, memory_order_relaxed);
}

__global__ void check_relaxed(const int* largest, const unsigned char* bytes) {
  assert(*largest == 119 && bytes[threadIdx.x] == 30);
}
