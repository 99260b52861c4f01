// Stores a formula's result for each element. A thread loads all its operands before it stores
// anything, so the output may be one of the inputs.
//
// Without tiles, the settings are the number of vectors and of single elements after them. With
// tiles, a block takes `side` by `side` of the last two axes, whose lengths are the settings.
#include "program.cuh"

// Where a thread's item `k` is, if there is one. `Across` a tile, threads run along the axis before
// the last.
template <bool Across> __device__ bool find(const Launch& launch, u32 k, Place& place) {
  const u32 own = threadIdx.x + k * threads;
  if constexpr (side == 0) {
    const Index number = Index(blockIdx.x) * Index(threads * items) + own;
    place.go_to<0, rank>(launch, number);
    return number < launch.setting(0);
  } else {
    constexpr u32 span = side ? side : 1, before = side ? rank - 2 : 0;
    place.go_to<0, rank>(launch, blockIdx.x);
    Index &row = place.at[before], &column = place.at[rank - 1];
    row = row * span + (Across ? own % span : own / span);
    column = column * span + (Across ? own / span : own % span);
    return row < launch.setting(0) && column < launch.setting(1);
  }
}

// Calls `visit(k, place)` for each of the thread's items.
template <bool Across, class Visit> __device__ void for_items(const Launch& launch, Visit visit) {
#pragma unroll
  for (u32 k = 0; k < items; k++) {
    Place place;
    if (find<Across>(launch, k, place)) visit(k, place);
  }
}

template <class T> struct Plain;
template <class T> struct Plain<T&> : T {};

extern "C" __global__ void __launch_bounds__(threads, resident)
    each(const Constants constants, u64* alarm, u64* words, u32 stamp) {
  const Launch launch{constants, alarm, {words, stamp}};
  Inputs<width> inputs[items];

  if constexpr (side > 0) {
    for_items<true>(launch, [&](u32 k, const Place& place) {
      inputs[k].each([&](auto& input) {
        if constexpr (Plain<decltype(input)>::is_staged) input.load(launch, place);
      });
    });
    for_items<true>(launch, [&](u32 k, const Place& place) {
      inputs[k].each([&](auto& input) {
        if constexpr (Plain<decltype(input)>::is_staged) input.staged(place) = input.loaded[0];
      });
    });
    __syncthreads();
  }
  for_items<false>(launch, [&](u32 k, const Place& place) {
    inputs[k].each([&](auto& input) {
      if constexpr (Plain<decltype(input)>::is_staged) input.loaded[0] = input.staged(place);
      else input.load(launch, place);
    });
  });

  Result results[items][width];
  for_items<false>(launch, [&](u32 k, const Place&) {
#pragma unroll
    for (u32 i = 0; i < width; i++) results[k][i] = inputs[k].result(launch, i);
  });
  for_items<false>(launch,
                   [&](u32 k, const Place& place) { Target::store(launch, place, results[k]); });

  if constexpr (rank == 1 && width > 1) {
    if (blockIdx.x > 0 || threadIdx.x >= launch.setting(1)) return;
    const Place place{launch.setting(0) * Index(width) + threadIdx.x};
    Inputs<1> single;
    single.each([&](auto& input) { input.load(launch, place); });
    *Target::address(launch, place) = single.result(launch, 0);
  }
}
