// DeviceRadixSort's onesweep with its own tuning: pairs, by 16 bits of the key, so two passes.
#include "cub_kernels.h"
//
#include <cub/device/dispatch/kernels/radix_sort.cuh>
#include <cub/device/dispatch/tuning/tuning_radix_sort.cuh>

namespace sort = cub::detail::radix_sort;
using Policies = cub::detail::radix::policy_hub<unsigned, int, int>::MaxPolicy;
constexpr auto ascending = cub::SortOrder::Ascending;

// buffer keys 4*40001
// buffer values 4*40001
// buffer other_keys 4*40001
// buffer other_values 4*40001
// zeros bins 4*512
// zeros tickets 4*2
// zeros first_look_back 4*256*5
// zeros second_look_back 4*256*5
// launch prepare 4 256 keys values 40001
// launch count_digits 3 128 bins keys 40001
// launch sum_bins 2 256 bins
// launch sweep 5 384 first_look_back tickets bins keys values other_keys other_values 40001 0
// launch sweep 5 384 second_look_back tickets bins other_keys other_values keys values 40001 1
// launch check 4 256 keys values 40001
// download keys values
__global__ void prepare(unsigned* keys, int* values, int n) {
  FOR_EACH(i, n) keys[i] = mix(i), values[i] = i;
}

__global__ void count_digits(int* bins, const unsigned* keys, int n) {
  sort::DeviceRadixSortHistogramKernel<Policies, ascending>(bins, keys, n, 0, 16);
}

__global__ void sum_bins(int* bins) { sort::DeviceRadixSortExclusiveSumKernel<Policies>(bins); }

__global__ void sweep(int* look_back, int* tickets, const int* bins, const unsigned* keys,
                      const int* values, unsigned* keys_out, int* values_out, int n, int pass) {
  expect_a_block_for_each_tile<Policies::ActivePolicy::OnesweepPolicy>(n);
  sort::DeviceRadixSortOnesweepKernel<Policies, ascending, unsigned, int, int, int>(
      look_back, tickets + pass, nullptr, bins + 256 * pass, keys_out, keys, values_out, values, n,
      8 * pass, 8);
}

__global__ void check(const unsigned* keys, const int* values, int n) {
  auto rank = [&](int i) { return (keys[i] & 0xffffll) << 32 | values[i]; };
  FOR_EACH(i, n) {
    assert(values[i] >= 0 && values[i] < n && keys[i] == mix(values[i]));
    assert(i == 0 || rank(i - 1) < rank(i));
  }
}
