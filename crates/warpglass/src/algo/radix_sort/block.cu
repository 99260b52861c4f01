// A whole radix sort in one block, for what fits in a tile.
#include "rank.cuh"

// A null input means that the output is sorted in place.
extern "C" __global__ void __launch_bounds__(threads)
    sort_block(const void* key_input, void* key_output, const void* value_input, void* value_output,
               u32 length, bool is_signed, bool descending) {
  __shared__ Ranks ranks;
  const Order order(is_signed, descending);
  const u32 rows = (length + threads - 1) / threads;
  Bits keys[items];
  Value values[items];
  const auto load = [&](const void* keys_from, const void* values_from, u32 count) {
    load_rows(keys, static_cast<const Key*>(keys_from), count, order.last(), rows);
    if (has_values) load_rows(values, static_cast<const Value*>(values_from), count, Value{}, rows);
  };
  load(key_input ? key_input : key_output, value_input ? value_input : value_output, length);

#pragma unroll 1
  for (u32 place = 0; place < places; place++) {
    if (place > 0) load(staged_keys(), staged_values(), rows * threads);
    ranks.share_out(ranks.count(keys, place, order.own_digit(place), rows), order.own_digit(place));
    ranks.stage(keys, values, place, rows);
    __syncthreads();
  }

  for (u32 i = threadIdx.x; i < length; i += threads) {
    static_cast<Key*>(key_output)[i] = staged_keys()[i];
    if (has_values) static_cast<Value*>(value_output)[i] = staged_values()[i];
  }
}
