// Copies the rows that `find.cu` has found, once their slots have been sorted.
#include "store.cuh"

extern "C" __global__ void __launch_bounds__(threads)
    fetch(STORE_PARAMETERS(table), const u32* __restrict__ slots, const u32* __restrict__ positions,
          u64 length, void* rows) {
  const u64 i = least(thread_number(), length - 1);
  const bool is_found = thread_number() < length && slots[i] != no_slot;
  copy_rows<1>(is_found ? static_cast<u8*>(rows) + positions[i] * row_bytes : nullptr,
               STORE(table).row(slots[i]));
}
