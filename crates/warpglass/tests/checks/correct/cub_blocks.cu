// CUB's primitives for one block or warp, with odd sizes and tiles that are only partly valid.
#include <cub/block/block_histogram.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

#include "data.h"

// buffer in 4*300
// buffer sorted 4*300
// launch fill 1 128 in 300
// launch merge_sort 1 128 in sorted 300
// launch check_sorted 1 300 sorted
// download sorted
__global__ void merge_sort(const unsigned* in, unsigned* out, int n) {
  using Load = cub::BlockLoad<unsigned, 128, 3, cub::BLOCK_LOAD_TRANSPOSE>;
  using Sort = cub::BlockMergeSort<unsigned, 128, 3>;
  using Store = cub::BlockStore<unsigned, 128, 3, cub::BLOCK_STORE_TRANSPOSE>;
  __shared__ union {
    Load::TempStorage load;
    Sort::TempStorage sort;
    Store::TempStorage store;
  } storage;
  unsigned keys[3];
  Load(storage.load).Load(in, keys, n);
  __syncthreads();
  Sort(storage.sort).Sort(keys, cuda::std::less<>{}, n, ~0u);
  __syncthreads();
  Store(storage.store).Store(out, keys, n);
}

// buffer by_radix 4*300
// launch radix_sort 1 96 in by_radix 300
// launch check_sorted 1 300 by_radix
__global__ void radix_sort(const unsigned* in, unsigned* out, int n) {
  using Sort = cub::BlockRadixSort<unsigned, 96, 4>;
  __shared__ Sort::TempStorage storage;
  unsigned keys[4];
  cub::LoadDirectBlocked(threadIdx.x, in, keys, n, ~0u);
  Sort(storage).SortBlockedToStriped(keys);
  cub::StoreDirectStriped<96>(threadIdx.x, out, keys, n);
}

__global__ void check_sorted(const unsigned* sorted) {
  int rank = 0;
  for (int i = 0; i < blockDim.x; i++) rank += mix(i) < mix(threadIdx.x);
  assert(sorted[rank] == mix(threadIdx.x));
}

template <cub::BlockReduceAlgorithm reduction, cub::BlockScanAlgorithm scan>
__device__ void reduce_and_scan(int valid) {
  using Reduce = cub::BlockReduce<unsigned, 77, reduction>;
  using Scan = cub::BlockScan<unsigned, 77, scan>;
  __shared__ typename Reduce::TempStorage for_reduce;
  __shared__ typename Scan::TempStorage for_scan;
  unsigned sum = Reduce(for_reduce).Sum(mix(threadIdx.x), valid), before, total;
  assert(threadIdx.x > 0 || sum == sum_of(0, valid));
  Scan(for_scan).ExclusiveSum(mix(threadIdx.x), before, total);
  assert(before == sum_of(0, threadIdx.x) && total == sum_of(0, 77));
}

// launch odd_block 1 77 70
__global__ void odd_block(int valid) {
  reduce_and_scan<cub::BLOCK_REDUCE_RAKING, cub::BLOCK_SCAN_RAKING>(valid);
  reduce_and_scan<cub::BLOCK_REDUCE_WARP_REDUCTIONS, cub::BLOCK_SCAN_WARP_SCANS>(valid);
}

// A logical warp of 7 lanes goes through shared memory, not shuffles.
// launch odd_warp 1 7
__global__ void odd_warp() {
  using Scan = cub::WarpScan<unsigned, 7>;
  using Reduce = cub::WarpReduce<unsigned, 7>;
  __shared__ Scan::TempStorage for_scan;
  __shared__ Reduce::TempStorage for_reduce;
  unsigned through;
  Scan(for_scan).InclusiveSum(mix(threadIdx.x), through);
  assert(through == sum_of(0, threadIdx.x + 1));
  unsigned sum = Reduce(for_reduce).Sum(mix(threadIdx.x));
  assert(threadIdx.x > 0 || sum == sum_of(0, 7));
}

// launch histogram_by_sorting 1 64
__global__ void histogram_by_sorting() {
  using Histogram = cub::BlockHistogram<unsigned char, 64, 4, 32>;
  __shared__ Histogram::TempStorage storage;
  __shared__ unsigned bins[32];
  unsigned char samples[4];
  for (int i = 0; i < 4; i++) samples[i] = mix(4 * threadIdx.x + i) % 32;
  Histogram(storage).Histogram(samples, bins);
  __syncthreads();
  unsigned count = 0;
  for (int i = 0; i < 256; i++) count += mix(i) % 32 == threadIdx.x % 32;
  assert(bins[threadIdx.x % 32] == count);
}
