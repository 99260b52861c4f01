// DeviceSelect's agent: into another buffer, in the shape that it uses on an H100; then in place,
// where only the look-back's acquire and release keep a tile from overwriting what an earlier one
// has yet to read.
#include "cub_kernels.h"
//
#include <cub/agent/agent_select_if.cuh>
#include <cub/device/dispatch/kernels/scan.cuh>

namespace select = cub::detail::select;
using cub::NullType, cub::SelectImpl;

struct IsWanted {
  __device__ bool operator()(int x) const { return mix(x) % 3 != 0; }
};

// The whole input is one partition.
struct Whole {
  using total_num_items_t = int;
  __device__ int input_offset() const { return 0; }
  __device__ bool is_first_partition() const { return true; }
  __device__ int num_previously_selected() const { return 0; }
  __device__ void update_num_selected(int* count, int selected) const { *count = selected; }
};

__device__ cub::ScanTileState<int> state_in(uint2* words) {
  cub::ScanTileState<int> state;
  state.d_tile_descriptors = words;
  return state;
}

template <class Policy, SelectImpl how>
__device__ void keep_wanted(int* in, int* out, int* count, uint2* words, int n) {
  using Agent = select::AgentSelectIf<Policy, int*, NullType*, int*, IsWanted, NullType, int, Whole, how>;
  __shared__ typename Agent::TempStorage storage;
  expect_a_block_for_each_tile<Policy>(n);
  Whole whole;
  auto state = state_in(words);
  Agent(storage, in, nullptr, out, {}, {}, n, whole).ConsumeRange(gridDim.x, state, count);
}

__global__ void prepare(int* in, int* count, int* wanted, uint2* words, int n, int tiles) {
  int mine = 0;
  FOR_EACH(i, n) in[i] = i, mine += IsWanted{}(i);
  atomicAdd(wanted, mine);
  cub::detail::scan::DeviceCompactInitKernel(state_in(words), tiles, count);
}

__global__ void check(const int* out, const int* count, const int* wanted, int n) {
  assert(*count == *wanted);
  FOR_EACH(i, *count) assert(IsWanted{}(out[i]) && out[i] < n && out[i] > (i ? out[i - 1] : -1));
}

// buffer in 4*50001
// buffer out 4*50001
// buffer count 4
// buffer words 8*40
// zeros wanted 4
// launch prepare 4 128 in count wanted words 50001 8
// launch select_apart 8 384 in out count words 50001
// launch check 4 256 out count wanted 50001
// download out count
__global__ void select_apart(int* in, int* out, int* count, uint2* words, int n) {
  using Policy = cub::AgentSelectIfPolicy<384, 17, cub::BLOCK_LOAD_WARP_TRANSPOSE, cub::LOAD_DEFAULT,
                                          cub::BLOCK_SCAN_WARP_SCANS>;
  keep_wanted<Policy, SelectImpl::Select>(in, out, count, words, n);
}

// buffer data 4*20001
// buffer more_words 8*72
// zeros also_wanted 4
// launch prepare 4 128 data count also_wanted more_words 20001 40
// launch select_in_place 40 128 data count more_words 20001
// launch check 4 256 data count also_wanted 20001
// download data count
__global__ void select_in_place(int* data, int* count, uint2* words, int n) {
  using Policy = cub::AgentSelectIfPolicy<128, 4, cub::BLOCK_LOAD_DIRECT, cub::LOAD_DEFAULT,
                                          cub::BLOCK_SCAN_WARP_SCANS>;
  keep_wanted<Policy, SelectImpl::SelectPotentiallyInPlace>(data, data, count, words, n);
}
