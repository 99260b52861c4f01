// One pass of a merge sort: merges each two neighbouring runs. A block makes one tile of the
// output.
#include "collectives.cuh"
#include "merge.cuh"

// With no `splits`, each block finds its own, which for short input is quicker than a launch.
extern "C" __global__ void __launch_bounds__(threads, resident)
    merge_pass(const void* __restrict__ key_input, void* key_output,
               const void* __restrict__ value_input, void* value_output, u64 length,
               u32 tiles_in_run, const void* __restrict__ all_splits, const Constants constants) {
  __shared__ Shared shared;
  __shared__ u64 found[2];
  const Order before{constants};
  const auto pair = Pair<u64>::around<tile>(blockIdx.x, tiles_in_run, length);
  const Key* keys = static_cast<const Key*>(key_input) + pair.first;
  const Value* values = static_cast<const Value*>(value_input) + pair.first;
  const u32 count = within(length, u64(blockIdx.x) * tile, tile);
  const u64 taken = u64(blockIdx.x) * tile - pair.first;

  u64 left, left_end;
  if (const u64* splits = static_cast<const u64*>(all_splits)) {
    const bool ends_pair = taken + count == pair.left_length + pair.right_length;
    left = splits[blockIdx.x], left_end = ends_pair ? pair.left_length : splits[blockIdx.x + 1];
#ifdef __HIPCC_RTC__
    // This runs even if a panic has kept the splits from being found.
    left = least(greatest(left, fewest_from_left(pair.right_length, taken)),
                 most_from_left(pair.left_length, taken));
    left_end = least(greatest(left_end, fewest_from_left(pair.right_length, taken + count)),
                     most_from_left(pair.left_length, taken + count));
#endif
  } else {
    for (u32 side = warp(); side < 2; side += threads / warp_width) {
      const u64 by = taken + side * count;
      const u64 point = partition_point_by_warp(
          fewest_from_left(pair.right_length, by), most_from_left(pair.left_length, by),
          [&](u64 i) { return is_taken(before, keys, keys + pair.left_length, by, i); });
      if (lane() == 0) found[side] = point;
    }
    __syncthreads();
    left = found[0], left_end = found[1];
  }
  // Only an order that contradicts itself is cut short here.
  const u32 from_left = within(left_end, left, count);
  // With this added, the places after the left's elements lead to the right's.
  const u64 right = pair.left_length + (taken - left) - from_left;
  copy_tile(shared.keys, count, [&](u32 i) { return keys[(i < from_left ? left : right) + i]; });
  if (has_values) {
    copy_tile(shared.values, count,
              [&](u32 i) { return values[(i < from_left ? left : right) + i]; });
  }
  __syncthreads();

  Held held;
  const u32 own = threadIdx.x * items;
  if (own < count) held.merge(before, shared, {0, from_left, count - from_left}, own);
  store_tile(held, shared, count, key_output, value_output);
}
