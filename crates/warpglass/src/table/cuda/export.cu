// Lists the entries that `choose.cu` has marked. `ranks` is the running sum of its marks.
#include "store.cuh"

extern "C" __global__ void __launch_bounds__(threads)
    export_marked(STORE_PARAMETERS(table), u64 first, u64 length, LIST_PARAMETERS(list),
                  const u32* __restrict__ ranks) {
  const Store store = STORE(table);
  const u64 i = least(thread_number(), length - 1);
  const u32 before = i ? ranks[i - 1] : 0, slot = first + i;
  // Another table's graph may have rewritten the ranks.
  const bool is_marked = thread_number() < length && ranks[i] != before && before < length;
  copy_rows<1>(is_marked ? LIST(list).put(before, store.entries[slot]) : nullptr, store.row(slot));
  if (thread_number() == length - 1) *list_count = ranks[i];
}
