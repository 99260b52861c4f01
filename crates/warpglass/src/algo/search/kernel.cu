// Binary search. The first `levels` steps of every search probe the same few elements, so a block
// that has many needles copies those to shared memory, level by level. A thread looks for `items`
// needles in step, so that their loads overlap.
//
// The program gives Element, Position, Order and `upper`: whether to pass over equal elements.
#include "program.cuh"

extern __shared__ uint4 dynamic_shared[];

extern "C" __global__ void __launch_bounds__(threads, resident)
    search(const void* __restrict__ elements, u64 length, const void* __restrict__ all_needles,
           u64 count, void* output, u32 levels, const Constants constants) {
  const Order before{constants};
  const Element* sorted = static_cast<const Element*>(elements);
  const auto passes = [&](const Element& x, const Element& needle) {
    return upper ? !before(needle, x) : before(x, needle);
  };

  // Throughout, the answer is one of `left` places from `found` on. The children of node `n` are
  // `2n` and `2n + 1`, so a node's bits after the first say which way each step went.
  Element* tree = reinterpret_cast<Element*>(dynamic_shared);
  for (u32 node = 1 + threadIdx.x; node < 1u << levels; node += threads) {
    Index found = 0, left = length + 1;
    for (int bit = 30 - __clz(node); bit >= 0; bit--, left -= left / 2)
      found += (node >> bit & 1) * (left / 2);
    tree[node] = sorted[found + left / 2 - 1];
  }
  if (levels) __syncthreads();

  constexpr u64 tile = threads * items;
  for (u64 first = blockIdx.x * tile + threadIdx.x; first < count; first += gridDim.x * tile) {
    Element needles[items];
    Index found[items] = {}, left = length + 1;
    u32 nodes[items];
#pragma unroll
    for (u32 k = 0; k < items; k++) {
      needles[k] = static_cast<const Element*>(all_needles)[least(first + k * threads, count - 1)];
      nodes[k] = 1;
    }
    for (u32 level = 0; level < levels; level++, left -= left / 2) {
#pragma unroll
      for (u32 k = 0; k < items; k++) {
        const bool goes_right = passes(tree[nodes[k]], needles[k]);
        nodes[k] = 2 * nodes[k] + goes_right, found[k] += goes_right ? left / 2 : 0;
      }
    }
    for (; left > 1; left -= left / 2) {
#pragma unroll
      for (u32 k = 0; k < items; k++) {
        if (passes(sorted[found[k] + left / 2 - 1], needles[k])) found[k] += left / 2;
      }
    }
#pragma unroll
    for (u32 k = 0; k < items; k++) {
      if (first + k * threads < count)
        static_cast<Position*>(output)[first + k * threads] = found[k];
    }
  }
}
