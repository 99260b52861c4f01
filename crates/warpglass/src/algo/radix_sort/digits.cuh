// A key as digits of one byte, whose order is the sort's.
//
// The program gives Key, an unsigned type of the keys' size, and `infinity`: its bits for floats,
// and zero for integers.
#pragma once
#include "program.cuh"

constexpr u32 radix = 256, places = sizeof(Key);
using Bits = Unsigned<greatest(places, 4u)>;
constexpr Bits sign = Bits(1) << (8 * places - 1), all_ones = Key(-1);

// Floats are numbered from minus infinity. The two zeros meet, and all NaNs come last.
// `ones` is ~0; a caller may hide that from the compiler, to have the work done afresh.
__device__ inline Bits ordinal(Bits key, int ones) {
  if constexpr (infinity == 0) return key;
  const Bits size = key & (sign - 1) & Bits(ones);
  return size > infinity ? all_ones : key != size ? Bits(infinity) - size : Bits(infinity) + size;
}

__device__ inline u32 digit_of(Bits key, u32 place, u32 ones = ~0u) {
  if constexpr (places <= 4) return byte_of(ordinal(key, ones), place);
  else return u8(ordinal(key, ones) >> 8 * place);
}

// Signs and directions only change the order in which the digits are laid out.
struct Order {
  Bits flip;

  __device__ Order(bool is_signed, bool descending)
      : flip((is_signed ? sign : 0) ^ (descending ? all_ones : 0)) {}

  // Each of the first `radix` threads looks after one digit, in this order.
  __device__ u32 own_digit(u32 place) const { return threadIdx.x ^ u8(flip >> 8 * place); }

  // A key that nothing follows, with which to fill up a tile.
  __device__ Bits last() const {
    if constexpr (infinity == 0) return all_ones ^ flip;
    return flip ? sign | Bits(infinity) : all_ones;
  }
};
