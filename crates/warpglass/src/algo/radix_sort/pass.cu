// One pass of a radix sort, which reads and writes each key once. A block orders its tile by one
// digit in shared memory, and learns by look-back how many of each digit the earlier tiles hold.
// That is Adinets and Merrill's "Onesweep". Here the look-back reads `window` tiles at a time, and
// a place in which all keys agree costs no pass.
//
// The program also gives Value and `has_values`.
#include "block_order.cuh"
#include "rank.cuh"
#include "stage.cuh"

// What the host's launch number `step` is to do. Only the device knows which places matter.
struct Step {
  u32 place;
  bool sorts, copies, reads_input, writes_output;

  __device__ Step(u32 step, u32 needed, bool any_in_place, bool any_input) {
    const u32 passes = __popc(needed);
    // The data goes back and forth between the output and the spare, and must end in the output.
    const u32 steps = round_up(greatest<u32>(passes, any_input), any_in_place ? 2u : 1u);
    sorts = step < passes, copies = !sorts && step < steps;
    reads_input = step == 0, writes_output = (steps - step) % 2 == 1;
    for (u32 earlier = 0; earlier < step; earlier++) needed &= needed - 1;
    place = __ffs(needed) - 1;
  }

  template <class T>
  __device__ const T* source(const void* input, void* output, void* spare) const {
    return static_cast<const T*>(reads_input     ? (input ? input : output)
                                 : writes_output ? spare
                                                 : output);
  }
  template <class T> __device__ T* target(void* output, void* spare) const {
    return static_cast<T*>(writes_output ? output : spare);
  }
};

// A tile has a word for each digit: zero, then one more than its own count, then this flag with the
// place in the output at which its keys of that digit end.
constexpr Index is_end = Index(1) << (8 * sizeof(Index) - 1);

// Where this tile's keys of a digit begin in the output. `column` has that digit's words.
__device__ Index look_back(const Index* column, u32 block) {
  Index sum = 0;
  for (int nearest = block - 1;; nearest -= window) {
    Index seen[window];
    const auto word = [&](int k) {
      return load_relaxed(column + u64(greatest(nearest - k, 0)) * radix);
    };
#pragma unroll
    for (u32 k = 0; k < window; k++) seen[k] = word(k);
#pragma unroll
    for (u32 k = 0; k < window; k++) {
      for (Backoff backoff; seen[k] == 0; seen[k] = word(k)) backoff.pause();
      if (seen[k] & is_end) return sum + (seen[k] - is_end);
      sum += seen[k] - 1;
    }
  }
}

// A null input means that the output is sorted in place. `progress` has two sets of words for each
// tile, which passes use in turn.
extern "C" __global__ void __launch_bounds__(threads, resident)
    sort_pass(const void* key_input, void* key_output, void* key_spare, const void* value_input,
              void* value_output, void* value_spare, u64 length, bool is_signed, bool descending,
              const void* __restrict__ all_totals, u32* tickets, void* all_progress,
              u32 step_number) {
  __shared__ Ranks ranks;
  // For each digit, what turns a place in the tile into one in the output.
  __shared__ Index shifts[radix];
  const Index* totals = static_cast<const Index*>(all_totals);
  Index* progress = static_cast<Index*>(all_progress);
  const Order order(is_signed, descending);
  const Step step(step_number, totals[places * radix], !key_input || (has_values && !value_input),
                  key_input || value_input);
  const u32 block = block_number(tickets).x;
  const u64 first = u64(block) * tile;
  const u32 count = within(length, first, tile);
  const Key* keys_from = step.source<Key>(key_input, key_output, key_spare);
  const Value* values_from = step.source<Value>(value_input, value_output, value_spare);
  Key* keys_to = step.target<Key>(key_output, key_spare);
  Value* values_to = step.target<Value>(value_output, value_spare);
  if (!step.sorts && !step.copies) return;

  Bits keys[items];
  Value values[items];
  load_rows(keys, keys_from + first, count, order.last());
  if (has_values) load_rows(values, values_from + first, count, Value{});
  if (step.copies) {
#pragma unroll
    for (u32 k = 0; k < items; k++) {
      if (own_place(k) >= count) break;
      keys_to[first + own_place(k)] = keys[k];
      if (has_values) values_to[first + own_place(k)] = values[k];
    }
    return;
  }
  prefetch_tile<ahead, tile>(keys_from, length, block);
  if (has_values) prefetch_tile<ahead, tile>(values_from, length, block);

  const bool has_digit = threadIdx.x < radix;
  const u32 own_digit = order.own_digit(step.place);
  const u64 set = u64(gridDim.x) * radix, row = u64(block) * radix;
  Index* column = progress + step_number % 2 * set + threadIdx.x;
  const u32 total = ranks.count(keys, step.place, own_digit);
  if (has_digit) {
    if (block > 0) store_relaxed(column + row, Index(total + 1));
    progress[(step_number + 1) % 2 * set + row + threadIdx.x] = 0;
  }
  Index begin = 0;
  if (block == 0) {
    begin = scan_block<threads>(Counting<Index>(),
                                has_digit ? totals[step.place * radix + own_digit] : 0)
                .before;
    if (has_digit) store_relaxed(column, (begin + total) | is_end);
  }
  const u32 begin_in_tile = ranks.share_out(total, own_digit);
  ranks.stage(keys, values, step.place);

  if (has_digit) {
    if (block > 0) {
      begin = look_back(column, block);
      store_relaxed(column + row, (begin + total) | is_end);
    }
    shifts[own_digit] = begin - begin_in_tile;
  }
  __syncthreads();

  const auto write = [&](u32 i) {
    const Key key = staged_keys()[i];
    const Index place = shifts[digit_of(key, step.place)] + i;
    keys_to[place] = key;
    if (has_values) values_to[place] = staged_values()[i];
  };
  if (count == tile) {
#pragma unroll
    for (u32 k = 0; k < items; k++) write(k * threads + threadIdx.x);
  } else {
#pragma unroll 4
    for (u32 i = threadIdx.x; i < count; i += threads) write(i);
  }
}
