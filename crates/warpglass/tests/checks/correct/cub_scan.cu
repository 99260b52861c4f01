// DeviceScan's decoupled look-back in the shape that it uses on an H100, over more tiles than one
// look-back window and a partial last one. A tile's state is one relaxed word for `unsigned`. For a
// struct it is a payload behind a release store and a fenced load.
#include "cub_kernels.h"
//
#include <cub/device/dispatch/kernels/scan.cuh>

namespace scan = cub::detail::scan;
using Add = cuda::std::plus<>;

struct Padded {
  unsigned long long sum;
  unsigned count;
  __device__ Padded operator+(Padded other) const { return {sum + other.sum, count + other.count}; }
};

template <class T>
struct Policies {
  using ActivePolicy = Policies;
  using ScanPolicyT = cub::AgentScanPolicy<128, 24, T, cub::BLOCK_LOAD_WARP_TRANSPOSE, cub::LOAD_DEFAULT,
                                           cub::BLOCK_STORE_WARP_TRANSPOSE, cub::BLOCK_SCAN_WARP_SCANS>;
};

template <class T>
__device__ void exclusive_sum(const T* in, T* out, cub::ScanTileState<T> state, int n) {
  expect_a_block_for_each_tile<typename Policies<T>::ScanPolicyT>(n);
  scan::DeviceScanKernel<Policies<T>, const T*, T*, cub::ScanTileState<T>, Add, T, int, T, false, T>(
      in, out, state, 0, Add{}, T{}, n);
}

// buffer in 4*120001
// buffer out 4*120001
// buffer words 8*72
// launch prepare 4 128 in words 120001 40
// launch scan_words 40 128 in out words 120001
// launch check_words 4 256 out 120001
// download out
__device__ cub::ScanTileState<unsigned> word_state(uint2* words) {
  cub::ScanTileState<unsigned> state;
  state.d_tile_descriptors = words;
  return state;
}

__global__ void prepare(unsigned* in, uint2* words, int n, int tiles) {
  FOR_EACH(i, n) in[i] = mix(i + 1) - mix(i);
  scan::DeviceScanInitKernel(word_state(words), tiles);
}

__global__ void scan_words(const unsigned* in, unsigned* out, uint2* words, int n) {
  exclusive_sum(in, out, word_state(words), n);
}

__global__ void check_words(const unsigned* out, int n) {
  FOR_EACH(i, n) assert(out[i] == mix(i) - mix(0));
}

// buffer structs 16*30001
// buffer sums 16*30001
// buffer status 4*72
// buffer partial 16*72
// buffer inclusive 16*72
// launch prepare_structs 4 128 structs status 30001 40
// launch scan_structs 40 128 structs sums status partial inclusive 30001
// launch check_structs 4 256 sums 30001
// download sums
__device__ cub::ScanTileState<Padded> struct_state(unsigned* status, Padded* partial, Padded* inclusive) {
  cub::ScanTileState<Padded> state;
  state.d_tile_status = status;
  state.d_tile_partial = partial;
  state.d_tile_inclusive = inclusive;
  return state;
}

__global__ void prepare_structs(Padded* in, unsigned* status, int n, int tiles) {
  FOR_EACH(i, n) in[i].sum = 2ull * i + 1, in[i].count = 1;
  scan::DeviceScanInitKernel(struct_state(status, nullptr, nullptr), tiles);
}

__global__ void scan_structs(const Padded* in, Padded* out, unsigned* status, Padded* partial,
                             Padded* inclusive, int n) {
  exclusive_sum(in, out, struct_state(status, partial, inclusive), n);
}

__global__ void check_structs(const Padded* out, int n) {
  FOR_EACH(i, n) assert(out[i].sum == 1ull * i * i && out[i].count == i);
}
