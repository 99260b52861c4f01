// HIP's device functions in CUDA's terms, so that the source which hipRTC is given also runs on the
// virtual GPU. A wave of 64 lanes is two warps, which meet in shared memory; all its lanes must
// then make each call, and a block can have 15 of them.
#define __HIPCC_RTC__ 1

namespace twin {

constexpr unsigned width = WARPGLASS_WARP_SIZE;

__device__ inline unsigned thread() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}
__device__ inline unsigned lane() { return thread() % width; }

__device__ inline void end() { asm volatile("exit;"); }

// `end` should take its whole wave along. In an algorithm, where every lane makes every call, the
// others follow it at their next.
__device__ inline void follow_ended() {
#if WARPGLASS_CAN_PANIC && defined(CONSTANT_WORDS)
  unsigned is_whole = __ballot_sync(~0u, true) == ~0u;
  if (width == 64) {
    asm volatile(
        "{ .reg .pred own, all; setp.ne.u32 own, %0, 0; barrier.red.and.pred all, %1, 64, own;"
        "  selp.u32 %0, 1, 0, all; }"
        : "+r"(is_whole)
        : "r"(1 + thread() / 64));
  }
  if (!is_whole) end();
#endif
}

#if WARPGLASS_WARP_SIZE == 32
__device__ inline void meet() { __syncwarp(__activemask()); }
__device__ inline unsigned long long votes(bool vote) {
  follow_ended();
  return __ballot_sync(__activemask(), vote);
}
__device__ inline unsigned from(unsigned word, unsigned source) {
  follow_ended();
  return __shfl_sync(__activemask(), word, source);
}
#else
// A block's last wave may have only one warp.
__device__ inline bool is_whole() {
  return thread() - lane() + 32 < blockDim.x * blockDim.y * blockDim.z;
}
__device__ inline void meet() {
  asm volatile("barrier.sync %0, %1;" ::"r"(1 + thread() / 64), "r"(is_whole() ? 64 : 32)
               : "memory");
}
__device__ __noinline__ unsigned from(unsigned word, unsigned source) {
  follow_ended();
  __shared__ unsigned words[960];
  words[thread()] = word;
  meet();
  word = words[thread() - lane() + source % 64];
  meet();
  return word;
}
__device__ inline unsigned long long votes(bool vote) {
  follow_ended();
  const unsigned own = __ballot_sync(~0u, vote);
  if (!is_whole()) return own;
  const unsigned low = from(own, 0);
  return (unsigned long long)from(own, 32) << 32 | low;
}
#endif

__device__ inline unsigned from_below(unsigned word, unsigned by) {
  return from(word, by <= lane() ? lane() - by : lane());
}
__device__ inline unsigned from_above(unsigned word, unsigned by) {
  return from(word, lane() + by < width ? lane() + by : lane());
}

template <class T> __device__ T load(const T* address) {
  T value;
  if constexpr (sizeof(T) == 8) {
    asm volatile("ld.relaxed.sys.b64 %0, [%1];" : "=l"(value) : "l"(address) : "memory");
  } else {
    asm volatile("ld.relaxed.sys.b32 %0, [%1];" : "=r"(value) : "l"(address) : "memory");
  }
  return value;
}

template <class T> __device__ void store(T* address, T value) {
  asm volatile("st.relaxed.sys.b%2 [%0], %1;" ::"l"(address), "l"((unsigned long long)value),
               "n"(8 * sizeof(T))
               : "memory");
}

}  // namespace twin

// CUDA has an old function of this name, which gives 32 bits.
#define ballot ballot_of_wave
#define __ballot twin::votes
#define __shfl twin::from
#define __shfl_up twin::from_below
#define __shfl_down twin::from_above
#define __shfl_xor(word, flip) twin::from(word, twin::lane() ^ (flip))
#define __builtin_amdgcn_endpgm twin::end
#define __builtin_amdgcn_fence(order, scope)
#define __builtin_amdgcn_is_private ::__isLocal
#define __builtin_amdgcn_s_sleep(cycles) (void)0
#define __builtin_amdgcn_wave_barrier twin::meet
#define __hip_atomic_fetch_max(address, value, order, scope) ::atomicMax_system(address, value)
#define __hip_atomic_fetch_min(address, value, order, scope) ::atomicMin_system(address, value)
#define __hip_atomic_load(address, order, scope) twin::load(address)
#define __hip_atomic_store(address, value, order, scope) twin::store(address, value)

struct __half {
  unsigned short bits;
};
__device__ inline __half __ushort_as_half(unsigned short bits) { return {bits}; }
__device__ inline unsigned short __half_as_ushort(__half value) { return value.bits; }
__device__ inline __half __float2half_rn(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return {bits};
}
__device__ inline float __half2float(__half half) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half.bits));
  return value;
}
