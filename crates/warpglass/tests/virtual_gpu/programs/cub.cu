#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cuda/atomic>

#include "expect.h"

// launch scan_and_reduce 3 160
__global__ void scan_and_reduce(int* memory) {
  using Scan = cub::BlockScan<long long, 160>;
  using Reduce = cub::BlockReduce<float, 160>;
  __shared__ Scan::TempStorage scan;
  __shared__ Reduce::TempStorage reduce;
  long long t = threadIdx.x, before;
  Scan(scan).ExclusiveSum(t << 33, before);
  EXPECT(before == (t * (t - 1) / 2) << 33);
  float sum = Reduce(reduce).Sum(float(t), 150);
  EXPECT(t != 0 || sum == 149 * 75);
  cuda::atomic_ref<unsigned char, cuda::thread_scope_device>(((unsigned char*)memory)[t % 4]).fetch_add(1);
}

// launch sort 2 128
__global__ void sort(int* memory) {
  using Sort = cub::BlockRadixSort<float, 128, 4, short>;
  __shared__ Sort::TempStorage storage;
  float keys[4];
  short values[4];
  for (int i = 0; i < 4; i++) values[i] = (4 * threadIdx.x + i) * 77 % 512, keys[i] = values[i] - 200.5f;
  Sort(storage).Sort(keys, values);
  for (int i = 0; i < 4; i++) EXPECT(values[i] == 4 * threadIdx.x + i && keys[i] == values[i] - 200.5f);
  EXPECT(memory[0] == 0x78787878);
}
