// Binary search. A thread looks for `items` needles in step, so that their loads overlap.
//
// The program gives Element, Position, Order and `upper`: whether to pass over equal elements.
#include "program.cuh"

extern "C" __global__ void __launch_bounds__(threads)
search(const void* __restrict__ elements, u64 length, const void* __restrict__ all_needles,
       u64 count, void* output, const Constants constants) {
  const Order before{constants};
  const Element* sorted = static_cast<const Element*>(elements);
  const u64 first = u64(blockIdx.x) * threads * items + threadIdx.x;
  if (first >= count) return;

  Element needles[items];
  Index found[items] = {};
#pragma unroll
  for (u32 k = 0; k < items; k++) {
    needles[k] = static_cast<const Element*>(all_needles)[least(first + k * threads, count - 1)];
  }
  // The answer is one of `left` places from `found` on.
  for (Index left = length + 1; left > 1; left -= left / 2) {
#pragma unroll
    for (u32 k = 0; k < items; k++) {
      const Element x = sorted[found[k] + left / 2 - 1];
      if (upper ? !before(needles[k], x) : before(x, needles[k])) found[k] += left / 2;
    }
  }
#pragma unroll
  for (u32 k = 0; k < items; k++) {
    if (first + k * threads < count) static_cast<Position*>(output)[first + k * threads] = found[k];
  }
}
