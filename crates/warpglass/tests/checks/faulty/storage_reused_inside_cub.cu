// expect error data-race
// buffer out 4*2
// launch sum_twice 1 64 out
#include <cub/block/block_reduce.cuh>

__global__ void sum_twice(int* out) {
  using Reduce = cub::BlockReduce<int, 64>;
  __shared__ Reduce::TempStorage storage;
  // The compiler's line table gives the inlined code of both calls to the second.
  int first = Reduce(storage).Sum(threadIdx.x);
  if (!FAULTY) __syncthreads();
  int second = Reduce(storage).Sum(2 * threadIdx.x);  // reported
  if (threadIdx.x == 0) out[0] = first, out[1] = second;
}
