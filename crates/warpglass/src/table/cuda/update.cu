// Does all that a batch does to the keys that are present, and lists the others for `admit.cu`.
//
// The program gives `job` and `scoring`, as numbers of the enums below.
#include "batch.cuh"

enum Job { leaves_rows, replaces, adds, fetches };
enum Scoring { lru, lfu, epoch_lru, epoch_lfu, custom, leaves_scores };

// The score of the run that ends at `last`, whose key had `old`. `given` is in the batch's order;
// `weights` is its running sum in the sorted order.
__device__ inline u64 score_of(const Batch& batch, u32 last, u64 old, const Counters& counters,
                               const u64* given, const u128* weights) {
  constexpr u64 low_half = 0xffffffff;
  if (scoring == custom) return given[batch.positions[last]];
  if (scoring == lru) return counters.clock - batch.length + batch.positions[last] + 1;
  if (scoring == epoch_lru) return counters.epoch << 32 | least(counters.clock, low_half);
  const u32 first = batch.first_of_run(last);
  const u128 uses = weights ? weights[last] - (first ? weights[first - 1] : 0) : last - first + 1;
  if (scoring == lfu) return least<u128>(old + uses, ~0ull);
  return counters.epoch << 32 | least<u128>((old & low_half) + uses, low_half);
}

extern "C" __global__ void __launch_bounds__(threads, resident)
    update(STORE_PARAMETERS(table), const u64* __restrict__ counters,
           const u64* __restrict__ hashes, const u32* __restrict__ positions, u32 length,
           const void* all_rows, const void* pieces, const u64* given, const u128* weights,
           const u8* expected, u8* found, u32* slots, u64* scores, u64* marks) {
  const Store store = STORE(table);
  const Batch batch{hashes, positions, length};
  const u32 i = least<u64>(thread_number() / team, length - 1), position = positions[i];
  const u64 hash = hashes[i];
  const bool leads = thread_number() / team < length && lane() % team == 0;
  const bool is_last = i + 1 == length || hashes[i + 1] != hash;
  const u32 slot = store.find(key_of(hash), hash);
  const bool is_present = slot != no_slot;
  const bool acts = leads && is_last && (!expected || (expected[position] != 0) == is_present);

  if (leads && found) found[position] = is_present;
  if (leads && slots) slots[i] = acts && !is_present ? waiting : no_slot;
  if (leads && marks) marks[i] = acts && !is_present ? is_refused : 0;
  if (scoring != leaves_scores && acts && (is_present || slots)) {
    const u64 old =
        is_present && (scoring == lfu || scoring == epoch_lfu) ? store.entries[slot].score : 0;
    const u64 score =
        score_of(batch, i, old, *reinterpret_cast<const Counters*>(counters), given, weights);
    (is_present ? store.entries[slot].score : scores[i]) = score;
  }

  u8* rows = (u8*)all_rows;
  u8* stored = acts && is_present ? store.row(slot) : nullptr;
  if (job == replaces) copy_rows<team>(stored, rows + position * row_bytes);
  if (job == adds) batch.add_rows<team>(stored, true, i, rows, pieces);
  if (job == fetches) {
    // All who bring a new key get the row that the first of them brought.
    const u32 first = leads && !is_present ? batch.first_of_run(i) : i;
    copy_rows<team>(leads && (is_present || first != i) ? rows + position * row_bytes : nullptr,
                    is_present ? store.row(slot) : rows + positions[first] * row_bytes);
  }
}
