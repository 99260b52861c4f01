// The first step of a batch that writes: what is to be sorted. It also moves the clock on.
#include "store.cuh"

extern "C" __global__ void __launch_bounds__(threads)
    hash(const void* __restrict__ keys, u32 length, u64* hashes, u32* positions, u64* counters,
         u64 ticks) {
  const u64 i = thread_number();
  if (i < length) hashes[i] = hash_of(static_cast<const u64*>(keys)[i]), positions[i] = i;
  if (i == 0) reinterpret_cast<Counters*>(counters)->clock += ticks;
}
