// All that the algorithms' kernels know of the vendor: the warp's width, shuffles, atomics and
// 16-bit floats. It includes nothing, as the toolkit's headers would multiply the time to compile.
#pragma once

using u32 = unsigned;
using u64 = unsigned long long;

constexpr u32 warp_width = 32;

// Named as in cuda_fp16.h and cuda_bf16.h, which is how a launch knows them for `f16` and `bf16`.
struct __half {
  unsigned short bits;
  __device__ explicit __half(float value) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)); }
  __device__ explicit operator float() const {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
  __half() = default;
};

struct __nv_bfloat16 {
  unsigned short bits;
  // It truncates, so it is only for values that were of this type before.
  __device__ explicit __nv_bfloat16(float value) : bits(__float_as_uint(value) >> 16) {}
  __device__ explicit operator float() const { return __uint_as_float(u32(bits) << 16); }
  __nv_bfloat16() = default;
};

// A value as 32-bit words, the last padded with zeros.
template <class T> struct Words {
  static constexpr u32 count = (sizeof(T) + 3) / 4;
  u32 word[count] = {};

  Words() = default;
  __device__ explicit Words(const T& value) { memcpy(word, &value, sizeof value); }
  __device__ T value() const {
    T value;
    memcpy(&value, word, sizeof value);
    return value;
  }
};

// The value of the lane whose number differs by `flip`. The whole warp must call it.
template <class T> __device__ T shuffle_xor(T value, u32 flip) {
  Words<T> words(value);
#pragma unroll
  for (u32& word : words.word) word = __shfl_xor_sync(~0u, word, flip);
  return words.value();
}

// Atomic accesses that order nothing. Before sm_70, `volatile` is the way to ask for them.
#if __CUDA_ARCH__ >= 700
#define RELAXED(scope) "relaxed." scope
#else
#define RELAXED(scope) "volatile"
#endif

enum class Scope { device, system };

template <Scope scope> __device__ void store_relaxed(u64* address, u64 value) {
  if constexpr (scope == Scope::device) {
    asm volatile("st." RELAXED("gpu") ".u64 [%0], %1;" ::"l"(address), "l"(value) : "memory");
  } else {
    asm volatile("st." RELAXED("sys") ".u64 [%0], %1;" ::"l"(address), "l"(value) : "memory");
  }
}

__device__ inline u64 load_relaxed(const u64* address) {
  u64 value;
  asm volatile("ld." RELAXED("gpu") ".u64 %0, [%1];" : "=l"(value) : "l"(address) : "memory");
  return value;
}

// `send` and `receive` pass a value between blocks, or to the host, through zeroed 64-bit words.
// Each carries 32 bits and a flag that says so, so neither side pays for a fence.
constexpr u64 sent = 1ull << 32;

template <Scope scope, class T> __device__ void send(u64* letter, T value) {
  const Words<T> words(value);
#pragma unroll
  for (u32 k = 0; k < words.count; k++) store_relaxed<scope>(letter + k, words.word[k] | sent);
}

// Waits for the value, and zeroes its words for the next launch.
template <class T> __device__ T receive(u64* letter) {
  Words<T> words;
#pragma unroll
  for (u32 k = 0; k < words.count; k++) {
    u64 word;
    do word = load_relaxed(letter + k);
    while (!(word & sent));
    words.word[k] = u32(word);
    store_relaxed<Scope::device>(letter + k, 0);
  }
  return words.value();
}
