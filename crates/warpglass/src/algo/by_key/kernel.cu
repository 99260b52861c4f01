// Reduces each run of equal keys, in one launch. It is a scan that restarts at the head of each run
// and counts the heads. A head writes its own key, and the result of the run before it. The place
// after the last element counts as a head, and the tiles cover that too.
//
// The program gives Key, Value, Operator and `has_values`. Without values, each key counts as a 1.
#include "program.cuh"

#include "alarm.cuh"
#include "look_back.cuh"
#include "stage.cuh"

using Output = Operator::Output;
constexpr u32 tile = threads * items;

struct Runs {
  struct State {
    // Since the last head.
    Operator::State open;
    Index heads;
  };
  const Operator& op;

  __device__ State identity() const { return {op.identity(), 0}; }
  __device__ State start() const { return identity(); }
  __device__ State combine(const State& a, const State& b) const {
    return {b.heads ? b.open : op.combine(a.open, b.open), a.heads + b.heads};
  }
};

template <bool Given, class T> __device__ T value_or_one(const T& value) {
  if constexpr (Given) return value;
  else return 1;
}

extern "C" __global__ void __launch_bounds__(threads, resident)
reduce_by_key(const void* __restrict__ all_keys, const void* __restrict__ all_values, u64 length,
              void* run_keys, void* run_results, u64 room, void* count_output, u64* mailbox,
              u64* alarm, u64* words, u32 stamp, const Constants constants) {
  constexpr u32 capacity = tile * greatest<u32>(sizeof(Key) + has_values * sizeof(Value), sizeof(Output));
  __shared__ Stage<capacity, 2> stage;
  const Operator op{constants};
  const Runs runs{op};
  const Letters letters{words, stamp};
  const u64 first = u64(blockIdx.x) * tile;
  const Key* keys = static_cast<const Key*>(all_keys) + first;
  const Value* values = static_cast<const Value*>(all_values) + first;
  const u32 count = within(length, first, tile), own = threadIdx.x * items;

  const Mover<threads, tile, uses_engine> mover;
  Key* staged_keys = stage.place(keys);
  Value* staged_values = stage.place(values, staged_keys + tile);
  mover.load(staged_keys, keys, count);
  mover.pad(staged_keys, count, all_keys);
  if (has_values) mover.load(staged_values, values, count), mover.pad(staged_values, count, all_values);
  prefetch_tile<ahead, tile>(keys - first, length);
  if (has_values) prefetch_tile<ahead, tile>(values - first, length);
  Key previous{};
  if (own == 0 && first > 0) previous = keys[-1];
  mover.await_loads();
  if (own > 0) previous = staged_keys[own - 1];

  Key held_keys[items];
  Value held_values[items];
  const auto lift = [&](u32 k) { return op.lift(value_or_one<has_values>(held_values[k]), first + own + k); };
  u64 heads = 0;
#pragma unroll
  for (u32 k = 0; k < items; k++) {
    held_keys[k] = staged_keys[own + k];
    if (has_values) held_values[k] = staged_values[own + k];
    if (!(previous == held_keys[k])) heads |= 1ull << k;
    previous = held_keys[k];
  }
  heads |= first + own == 0;
  if (own + items > count) heads = own > count ? 0 : heads % (1ull << (count - own)) | 1ull << (count - own);
  Operator::State open = lift(0);
#pragma unroll
  for (u32 k = 1; k < items; k++) open = heads >> k & 1 ? lift(k) : op.combine(open, lift(k));
  const Scanned<Runs::State> scanned = scan_block<threads>(runs, {open, Index(__popcll(heads))});
  const Runs::State before = before_tile(runs, letters, scanned.total);
  const u32 rank = scanned.before.heads, in_tile = scanned.total.heads;
  const auto finish = [&](const Operator::State& run) { return op.finish(op.combine(op.start(), run)); };

  Key* key_output = static_cast<Key*>(run_keys) + before.heads;
  Key* new_keys = stage.place(key_output);
  Key* next_key = new_keys + rank;
#pragma unroll
  for (u32 k = 0; k < items; k++) {
    if (heads >> k & 1) *next_key++ = held_keys[k];
  }
  const u32 runs_in_tile = in_tile - (count < tile);
  const auto store_keys = [&] { mover.store(key_output, new_keys, within<u64>(room, before.heads, runs_in_tile)); };
  // If most keys are heads, the results must wait for the keys' room.
  const bool both_fit = in_tile * (sizeof(Key) + sizeof(Output)) <= capacity;
  if (!both_fit) {
    mover.await_writes();
    store_keys();
    __syncthreads();
  }

  // The very first head ends no run.
  const u32 skipped = first == 0;
  const u64 first_result = before.heads + skipped - 1;
  Output* result_output = static_cast<Output*>(run_results) + first_result;
  Output* results = stage.place(result_output, new_keys + (both_fit ? in_tile : 0));
  u32 next = rank - skipped;
  open = runs.combine(before, scanned.before).open;
#pragma unroll
  for (u32 k = 0; k < items; k++) {
    if (heads >> k & 1) {
      if (k > 0 || next != ~0u) results[next] = finish(open);
      next++;
      open = lift(k);
    } else {
      open = op.combine(open, lift(k));
    }
  }
  mover.await_writes();
  if (both_fit) store_keys();
  mover.store(result_output, results, within(room, first_result, in_tile - skipped));

  if (count < tile && threadIdx.x == 0) {
    const u64 total = u64(before.heads) + runs_in_tile;
    deliver_count(total, total, room, count_output, mailbox, alarm, letters);
  }
}
