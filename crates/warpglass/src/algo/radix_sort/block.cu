// A whole radix sort in one block, for what fits in a tile.
#include "rank.cuh"

// A null input means that the output is sorted in place.
extern "C" __global__ void __launch_bounds__(threads)
sort_block(const void* key_input, void* key_output, const void* value_input, void* value_output,
           u32 length, bool is_signed, bool descending) {
  __shared__ Ranks ranks;
  const Order order(is_signed, descending);
  Bits keys[items];
  Value values[items];
  load_rows(keys, static_cast<const Key*>(key_input ? key_input : key_output), length, order.last());
  if (has_values) {
    load_rows(values, static_cast<const Value*>(value_input ? value_input : value_output), length, Value{});
  }

#pragma unroll 1
  for (u32 place = 0; place < places; place++) {
    ranks.share_out(ranks.count(keys, place, order.own_digit(place)), order.own_digit(place));
    ranks.stage(keys, values, place);
    __syncthreads();
    load_rows(keys, staged_keys(), tile, order.last());
    if (has_values) load_rows(values, staged_values(), tile, Value{});
  }

#pragma unroll
  for (u32 k = 0; k < items; k++) {
    if (own_place(k) >= length) break;
    static_cast<Key*>(key_output)[own_place(k)] = keys[k];
    if (has_values) static_cast<Value*>(value_output)[own_place(k)] = values[k];
  }
}
