// Copies every entry into an empty store that is at least as large. Each new bucket takes from just
// one old one, so an entry can keep its place within its bucket, and none can meet another or be
// lost.
#include "store.cuh"

extern "C" __global__ void __launch_bounds__(threads)
    grow(STORE_PARAMETERS(small), STORE_PARAMETERS(large), u64 slots) {
  const Store from = STORE(small), to = STORE(large);
  const u32 slot = least(thread_number(), slots - 1);
  u8* row = nullptr;
  if (thread_number() < slots && from.digests[slot]) {
    const Entry entry = from.entries[slot];
    const u32 target = to.first_slot(hash_of(entry.key)) + slot % bucket_slots;
    to.digests[target] = from.digests[slot], to.entries[target] = entry;
    row = to.row(target);
  }
  copy_rows<1>(row, from.row(slot));
}
