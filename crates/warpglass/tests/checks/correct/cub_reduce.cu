// DeviceReduce's two passes in the shape that it uses on an H100. The last tile is partial.
#include "cub_kernels.h"
//
#include <cub/device/dispatch/kernels/reduce.cuh>

namespace reduce = cub::detail::reduce;
using Add = cuda::std::plus<>;
using Same = cuda::std::__identity;
template <class T>
struct Policies {
  using ActivePolicy = Policies;
  using ReducePolicy = cub::AgentReducePolicy<256, 16, T, 4, cub::BLOCK_REDUCE_WARP_REDUCTIONS, cub::LOAD_LDG>;
  using SingleTilePolicy = ReducePolicy;
};

template <class T>
__device__ void first_pass(const T* in, T* partial, int n) {
  using Policy = typename Policies<T>::ReducePolicy;
  cub::GridEvenShare<int> share;
  share.DispatchInit(n, gridDim.x, Policy::BLOCK_THREADS * Policy::ITEMS_PER_THREAD);
  assert(blockDim.x == Policy::BLOCK_THREADS && share.grid_size == gridDim.x);
  reduce::DeviceReduceKernel<Policies<T>>(in, partial, n, share, Add{}, Same{});
}

template <class T>
__device__ void second_pass(const T* partial, T* out, int n) {
  reduce::DeviceReduceSingleTileKernel<Policies<T>, const T*, T*, int, Add, T, T>(
      partial, out, n, Add{}, T{}, Same{});
}

// buffer in 4*50001
// buffer partial 4*5
// buffer sum 4
// launch fill 4 256 in 50001
// launch sum_tiles 5 256 in partial 50001
// launch sum_partials 1 256 partial sum 5
// launch check_sum 1 1 sum 50001
// download sum
__global__ void sum_tiles(const unsigned* in, unsigned* partial, int n) { first_pass(in, partial, n); }
__global__ void sum_partials(const unsigned* in, unsigned* sum, int n) { second_pass(in, sum, n); }
__global__ void check_sum(const unsigned* sum, int n) { assert(*sum == sum_of(0, n)); }

// Fewer items than threads, so most threads reduce a register that they never set.
// buffer few 8*77
// buffer total 8
// launch fill_doubles 1 32 few 77
// launch sum_doubles 1 256 few total 77
// launch check_doubles 1 1 total 77
// download total
__global__ void fill_doubles(double* in, int n) { FOR_EACH(i, n) in[i] = i + 0.5; }
__global__ void sum_doubles(const double* in, double* sum, int n) { second_pass(in, sum, n); }
__global__ void check_doubles(const double* sum, int n) { assert(*sum == 0.5 * n * n); }
