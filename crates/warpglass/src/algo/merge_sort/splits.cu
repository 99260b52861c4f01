// Before a pass of a long merge sort: for each tile of its output, how many elements of the left
// run come earlier.
#include "merge.cuh"

extern "C" __global__ void __launch_bounds__(threads)
    find_splits(const void* __restrict__ keys, u64 length, u32 tiles_in_run, void* splits,
                const Constants constants) {
  const u32 index = blockIdx.x * threads + threadIdx.x;
  if (u64(index) * tile >= length) return;
  const auto pair = Pair<u64>::around<tile>(index, tiles_in_run, length);
  static_cast<u64*>(splits)[index] =
      split(Order{constants}, static_cast<const Key*>(keys) + pair.first, pair.left_length,
            pair.right_length, u64(index) * tile - pair.first);
}
