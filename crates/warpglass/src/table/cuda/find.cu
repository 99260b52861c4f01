// Looks keys up, and gives whichever outputs are not null.
#include "store.cuh"

extern "C" __global__ void __launch_bounds__(threads, resident)
    find(STORE_PARAMETERS(table), const void* __restrict__ keys, u64 length, void* rows, u8* found,
         u64* scores, u32* slots, u32* positions) {
  const Store store = STORE(table);
  const u64 i = thread_number() / team, key = static_cast<const u64*>(keys)[least(i, length - 1)];
  const u32 slot = store.find(key, hash_of(key));
  const bool leads = i < length && lane() % team == 0, is_found = leads && slot != no_slot;
  if (leads && found) found[i] = is_found;
  if (leads && slots) slots[i] = slot;
  if (leads && positions) positions[i] = i;
  if (is_found && scores) scores[i] = store.entries[slot].score;
  if (rows)
    copy_rows<team>(is_found ? static_cast<u8*>(rows) + i * row_bytes : nullptr, store.row(slot));
}
