// Frees the slots that `find.cu` has found. Of equal keys, the one that clears the digest counts.
#include "store.cuh"

extern "C" __global__ void __launch_bounds__(threads)
    erase(u8* digests, u64* counters, const u32* __restrict__ slots, u64 length) {
  const u32 slot = thread_number() < length ? slots[thread_number()] : no_slot;
  const u32 mask = 0xffu << slot % 4 * 8;
  const bool frees =
      slot != no_slot && atomicAnd(reinterpret_cast<u32*>(digests) + slot / 4, ~mask) & mask;
  change_length(counters, -int(frees));
}
