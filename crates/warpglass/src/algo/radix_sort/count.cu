// Before the passes of a sort: counts every digit in every place, notes in which places the keys
// differ at all, and clears the first pass's look-back.
//
// The program also gives `copies`: how many counters a block has for each digit. With one for each
// lane, no two lanes meet in a bank of shared memory.
#include "digits.cuh"
#include "vectors.cuh"

// `totals` is zero at first. After the counts, it has a bit for each place that needs a pass.
extern "C" __global__ void __launch_bounds__(threads, resident)
    count_digits(const void* __restrict__ keys, u64 length, void* all_totals, void* all_progress,
                 u64 tiles) {
  extern __shared__ u32 counters[];
  Index *totals = static_cast<Index*>(all_totals), *progress = static_cast<Index*>(all_progress);
  const Vectors<Key> input(keys, length);
  const Bits any_key = input.elements[0];
  for (u32 i = threadIdx.x; i < places * radix * copies; i += threads) counters[i] = 0;
  for (u64 i = blockIdx.x * threads + threadIdx.x; i < tiles * radix; i += gridDim.x * threads)
    progress[i] = 0;
  __syncthreads();

  u32* own = counters + lane() % copies;
  input.for_each<threads, items>([&](const auto& some, u64) {
#pragma unroll
    for (const Key key : some) {
#pragma unroll
      for (u32 place = 0; place < places; place++) {
        atomicAdd(&own[(place * radix + digit_of(key, place)) * copies], 1);
      }
    }
  });
  __syncthreads();

  for (u32 i = threadIdx.x; i < places * radix; i += threads) {
    u32 total = 0;
#pragma unroll
    for (u32 copy = 0; copy < copies; copy++)
      total += counters[i * copies + (copy + lane()) % copies];
    if (total) atomicAdd(&totals[i], Index(total));
    const u32 place = i / radix;
    if (ballot(total && i % radix != digit_of(any_key, place)) && lane() == 0) {
      atomicOr(&totals[places * radix], Index(1) << place);
    }
  }
}
