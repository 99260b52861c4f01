// The first step of a merge sort: sorts each tile.
#include "merge.cuh"

template <class T> __device__ void swap_if(bool wanted, T& a, T& b) {
  const T first = wanted ? b : a, second = wanted ? a : b;
  a = first, b = second;
}

// Puts element `k` and the one before it in order. As they are neighbours, ties keep theirs.
template <class Columns> __device__ void order(const Order& before, Columns& all, u32 k) {
  const bool swaps = before(all.keys[k], all.keys[k - 1]);
  swap_if(swaps, all.keys[k - 1], all.keys[k]);
  if (has_values) swap_if(swaps, all.values[k - 1], all.values[k]);
}

// A null input means that the output is sorted in place.
extern "C" __global__ void __launch_bounds__(threads, resident)
    sort_tiles(const void* key_input, void* key_output, const void* value_input, void* value_output,
               u64 length, const Constants constants) {
  __shared__ Shared shared;
  const Order before{constants};
  const u64 first = u64(blockIdx.x) * tile;
  const u32 count = within(length, first, tile), own = threadIdx.x * items;
  const u32 mine = within(count, own, items);
  const Key* keys = static_cast<const Key*>(key_input ? key_input : key_output) + first;
  const Value* values = static_cast<const Value*>(value_input ? value_input : value_output) + first;
  copy_tile(shared.keys, count, [&](u32 i) { return keys[i]; });
  if (has_values) copy_tile(shared.values, count, [&](u32 i) { return values[i]; });
  __syncthreads();

  // At most one thread has a partial share. It sorts that where it is.
  if (mine < items) {
#pragma unroll 1
    for (u32 round = 0; round < mine; round++) {
#pragma unroll 1
      for (u32 k = 1 + round % 2; k < mine; k += 2) order(before, shared, own + k);
    }
  }
  Held held;
#pragma unroll
  for (u32 k = 0; k < items; k++) {
    held.keys[k] = shared.keys[own + k];
    if (has_values) held.values[k] = shared.values[own + k];
  }
  if (mine == items) {
#pragma unroll
    for (u32 round = 0; round < items; round++) {
#pragma unroll
      for (u32 k = 1 + round % 2; k < items; k += 2) order(before, held, k);
    }
  }

#pragma unroll 1
  for (u32 run = 1; run * items < count; run *= 2) {
    __syncthreads();
    if (mine > 0) held.write(shared);
    __syncthreads();
    const auto pair = Pair<u32>::around<items>(threadIdx.x, run, count);
    if (mine > 0) held.merge(before, shared, pair, own - pair.first);
  }
  store_tile(held, shared, count, key_output, value_output);
}
