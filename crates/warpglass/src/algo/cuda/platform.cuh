// All that the algorithms' kernels know of the vendor: the warp's width, shuffles, votes, atomics,
// the copy engine and 16-bit floats. It includes nothing, as the toolkit's headers would multiply
// the time to compile.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using u128 = unsigned __int128;

// Named as in cuda_fp16.h and cuda_bf16.h. Arithmetic and comparisons go through `float`.
struct __half {
  u16 bits;
  __half() = default;
  __device__ __half(float value) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)); }
  __device__ operator float() const {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
};

struct __nv_bfloat16 {
  u16 bits;
  __nv_bfloat16() = default;
  __device__ __nv_bfloat16(float value) {
    const u32 word = __float_as_uint(value);
    bits = value != value ? 0x7fff : (word + 0x7fff + (word >> 16 & 1)) >> 16;
  }
  __device__ operator float() const { return __uint_as_float(u32(bits) << 16); }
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

// Warps. Every lane must make each of these calls.

constexpr u32 warp_width = 32;
// A bit for each lane.
using Lanes = u32;

__device__ inline u32 lane() { return threadIdx.x % warp_width; }
__device__ inline u32 warp() { return threadIdx.x / warp_width; }
__device__ inline Lanes lanes_below() { return (1u << lane()) - 1; }
__device__ inline Lanes lanes_above() { return ~1u << lane(); }
__device__ inline u32 count_of(Lanes lanes) { return __popc(lanes); }
__device__ inline u32 lowest_of(Lanes lanes) { return __ffs(lanes) - 1; }
__device__ inline Lanes ballot(bool vote) { return __ballot_sync(~0u, vote); }
__device__ inline void sync_warp() { __syncwarp(); }

// The lanes whose `byte` equals this one's. Eight votes are far quicker than `match.any`. They keep
// the integer unit busy, so the multiplier does the inverting: `ones` is ~0, hidden from the
// compiler.
__device__ inline Lanes lanes_with_same(u32 byte, u32 ones) {
  Lanes agree[8];
#pragma unroll
  for (u32 bit = 0; bit < 8; bit++) {
    asm volatile(
        "{ .reg .pred set; setp.ne.u32 set, %1, 0; vote.sync.ballot.b32 %0, set, -1;"
        "  @!set mad.lo.u32 %0, %0, %2, %2; }"
        : "=r"(agree[bit])
        : "r"(byte & 1 << bit), "r"(ones));
  }
  Lanes same = agree[0] & agree[1];
#pragma unroll
  for (u32 bit = 2; bit < 8; bit += 2) {
    asm("lop3.b32 %0, %0, %1, %2, 0x80;" : "+r"(same) : "r"(agree[bit]), "r"(agree[bit + 1]));
  }
  return same;
}

// Byte number `place` of a word.
__device__ inline u32 byte_of(u32 word, u32 place) {
  u32 byte;
  asm("prmt.b32 %0, %1, 0, %2;" : "=r"(byte) : "r"(word), "r"(0x4440 + place));
  return byte;
}

template <class T, class Move> __device__ T shuffle_words(const T& value, Move move) {
  Words<T> words(value);
#pragma unroll
  for (u32& word : words.word) word = move(word);
  return words.value();
}

template <class T> __device__ T from_lane(const T& value, u32 source) {
  return shuffle_words(value, [=](u32 word) { return __shfl_sync(~0u, word, source); });
}

// In these two, a lane with no such neighbour gets its own value.
template <class T> __device__ T from_below(const T& value, u32 distance) {
  return shuffle_words(value, [=](u32 word) { return __shfl_up_sync(~0u, word, distance); });
}

template <class T> __device__ T from_above(const T& value, u32 distance) {
  return shuffle_words(value, [=](u32 word) { return __shfl_down_sync(~0u, word, distance); });
}

__device__ inline u32 least_in_warp(u32 value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_min_sync(~0u, value);
#else
  for (u32 flip = 1; flip < warp_width; flip *= 2)
    value = min(value, __shfl_xor_sync(~0u, value, flip));
  return value;
#endif
}

// Tells the compiler that a pointer is not to shared or local memory, which it forgets in a
// shuffle.
template <class T> __device__ T* global(T* pointer) {
  return static_cast<T*>(__cvta_global_to_generic(u64(pointer)));
}

// Atomic accesses that order nothing. Before sm_70, `volatile` is the way to ask for them.

#if __CUDA_ARCH__ >= 700
#define RELAXED "relaxed.gpu"
#else
#define RELAXED "volatile"
#endif

template <class T> __device__ void store_relaxed(T* address, T value) {
  if constexpr (sizeof(T) == 8) {
    asm volatile("st." RELAXED ".u64 [%0], %1;" ::"l"(address), "l"(value) : "memory");
  } else if constexpr (sizeof(T) == 4) {
    asm volatile("st." RELAXED ".u32 [%0], %1;" ::"l"(address), "r"(value) : "memory");
  } else if constexpr (sizeof(T) == 2) {
    asm volatile("st." RELAXED ".u16 [%0], %1;" ::"l"(address), "h"(value) : "memory");
  } else {
    asm volatile("st." RELAXED ".u8 [%0], %1;" ::"l"(address), "r"(u32(value)) : "memory");
  }
}

template <class T> __device__ T load_relaxed(const T* address) {
  T value;
  if constexpr (sizeof(T) == 8) {
    asm volatile("ld." RELAXED ".u64 %0, [%1];" : "=l"(value) : "l"(address) : "memory");
  } else {
    asm volatile("ld." RELAXED ".u32 %0, [%1];" : "=r"(value) : "l"(address) : "memory");
  }
  return value;
}

#undef RELAXED

// The same for the host's memory.
__device__ inline void store_for_host(u64* address, u64 value) { *(volatile u64*)address = value; }
__device__ inline u64 load_from_host(const u64* address) { return *(const volatile u64*)address; }
__device__ inline void fence_for_host() { __threadfence_system(); }

// The copy engine of sm_90 and later. Addresses and sizes are multiples of 16 bytes. Elsewhere
// these are only declared, for code that `if constexpr` leaves out.
namespace engine {

// One thread sets up `arrival`, starts loads, and says that there are no more. Then any may wait.
__device__ void prepare(u64* arrival);
__device__ void load(void* shared, const void* global, u32 bytes, u64* arrival);
__device__ void finish_loads(u64* arrival);
__device__ void await_loads(u64* arrival);
// Each thread that has written to shared memory says so, before the barrier that precedes a store.
__device__ void publish_writes();
// It returns once `shared` has been read.
__device__ void store(void* global, const void* shared, u32 bytes);
// A hint to bring memory into the cache.
__device__ void prefetch(const void* global, u32 bytes);

#if __CUDA_ARCH__ >= 900
__device__ inline u32 offset(const void* shared) { return __cvta_generic_to_shared(shared); }

__device__ inline void publish_writes() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

__device__ inline void prepare(u64* arrival) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(offset(arrival)) : "memory");
  publish_writes();
}

__device__ inline void load(void* shared, const void* global, u32 bytes, u64* arrival) {
  asm volatile(
      "mbarrier.expect_tx.shared::cta.b64 [%3], %2;"
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
      :
      : "r"(offset(shared)), "l"(global), "r"(bytes), "r"(offset(arrival))
      : "memory");
}

__device__ inline void finish_loads(u64* arrival) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(offset(arrival)) : "memory");
}

__device__ inline void await_loads(u64* arrival) {
  u32 done;
  do {
    asm volatile(
        "{ .reg .pred done; mbarrier.try_wait.parity.shared::cta.b64 done, [%1], 0;"
        "  selp.u32 %0, 1, 0, done; }"
        : "=r"(done)
        : "r"(offset(arrival))
        : "memory");
  } while (!done);
}

__device__ inline void store(void* global, const void* shared, u32 bytes) {
  asm volatile(
      "cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;"
      "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;"
      :
      : "l"(global), "r"(offset(shared)), "r"(bytes)
      : "memory");
}

__device__ inline void prefetch(const void* global, u32 bytes) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(global), "r"(bytes));
}
#endif

}  // namespace engine
