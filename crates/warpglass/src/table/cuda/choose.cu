// Tests the entries in a range of slots. It marks those that pass with a 1 or, with no `marks`,
// erases them.
//
// The program gives Key and Condition.
#include "store.cuh"

extern "C" __global__ void __launch_bounds__(threads)
    choose(STORE_PARAMETERS(table), u64 first, u64 length, u32* marks, u64* counters,
           const Constants constants) {
  const Store store = STORE(table);
  const u64 i = thread_number(), slot = first + i;
  bool passes = i < length && store.digests[slot] != 0;
  passes = passes && Condition{constants}(Key(store.entries[slot].key), store.entries[slot].score);
  if (marks) {
    if (i < length) marks[i] = passes;
    return;
  }
  if (passes) store.digests[slot] = 0;
  change_length(counters, -int(passes));
}
