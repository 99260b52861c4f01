// The ways of finding a sample's bin. Each gives `bins` for a sample that is in none.
#pragma once
#include "numbers.cuh"

// Exactly floor((x - low) * bins / span), by a fixed-point scale that the host has rounded up.
template <class T, u32 At> struct EvenIntegers {
  const Constants& constants;
  const T* edges;
  u32 bins;

  __device__ u32 operator()(T x) const {
    using Offset = Unsigned<sizeof(Wide<T>)>;
    const Offset offset = Offset(x) - Offset(constants.get<T, At>());
    if (offset > Offset(constants.get<u64, At + 2>())) return bins;
    const u32 whole = u32(offset) * constants.get<u32, At + 3>();
    const u64 high = constants.get<u64, At + 4>(), low = constants.get<u64, At + 5>();
    if constexpr (sizeof(T) <= 4) return whole + __umul64hi(offset, high + (low != 0));
    else return whole + u32((u128(u64(offset)) * high + __umul64hi(offset, low)) >> 64);
  }
};

template <class T, u32 At> struct EvenFloats {
  const Constants& constants;
  const T* edges;
  u32 bins;

  __device__ u32 operator()(T sample) const {
    const double x = Wide<T>(sample), low = constants.get<double, At>();
    if (!(x >= low && x <= constants.get<double, At + 1>())) return bins;
    return least(u32((x - low) * constants.get<double, At + 2>()), bins - 1);
  }
};

template <class T> struct ByEdges {
  const Constants& constants;
  const T* __restrict__ edges;
  u32 bins;

  __device__ u32 operator()(T sample) const {
    const Wide<T> x = sample;
    u32 bin = 0;
    for (u32 left = bins; left > 1; left -= left / 2) {
      if (Wide<T>(edges[bin + left / 2]) <= x) bin += left / 2;
    }
    return x >= Wide<T>(edges[0]) && x < Wide<T>(edges[bins]) ? bin : bins;
  }
};
