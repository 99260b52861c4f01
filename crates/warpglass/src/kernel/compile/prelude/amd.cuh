// What differs on an AMD GPU, where the lanes of a wave always run together and HIP has no masks.

//: __isLocal
INLINE bool __isLocal(const void* address) { return __builtin_amdgcn_is_private(address); }

//: __shfl_sync
INLINE u32 __shfl_sync(u64, u32 word, u32 lane) { return __shfl(word, lane); }

//: __shfl_xor_sync
INLINE u32 __shfl_xor_sync(u64, u32 word, u32 flip) { return __shfl_xor(word, flip); }

//: __shfl_up_sync
INLINE u32 __shfl_up_sync(u64, u32 word, u32 distance) { return __shfl_up(word, distance); }

//: __shfl_down_sync
INLINE u32 __shfl_down_sync(u64, u32 word, u32 distance) { return __shfl_down(word, distance); }

//: __ballot_sync
INLINE u64 __ballot_sync(LANE_MASK mask, bool vote) { return __ballot(vote) & mask; }

//: __any_sync
INLINE bool __any_sync(LANE_MASK mask, bool vote) { return __ballot_sync(mask, vote) != 0; }

//: __all_sync
INLINE bool __all_sync(LANE_MASK mask, bool vote) { return __ballot_sync(mask, !vote) == 0; }

//: __activemask
INLINE u64 __activemask() { return __ballot_sync(-1, true); }

//: __syncwarp
INLINE void __syncwarp(u64) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

//: to_f16_bits
INLINE u16 to_f16_bits(f32 value) { return __half_as_ushort(__float2half_rn(value)); }

//: from_f16_bits
INLINE f32 from_f16_bits(u16 bits) { return __half2float(__ushort_as_half(bits)); }

//: expose
INLINE void expose(const void* shared) { asm volatile("" ::"r"(u32(usize(shared)))); }

//: __warpglass_has_panicked
// An algorithm has declared it already.
#ifndef WARPGLASS_HAS_PANIC_FLAG
extern "C" {
__device__ u32 __warpglass_has_panicked;
}
#endif

//: stop_after_panic
INLINE void stop_after_panic() {
  if (WARPGLASS_CAN_PANIC &&
      __hip_atomic_load(&__warpglass_has_panicked, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT)) {
    __builtin_amdgcn_endpgm();
  }
}

//: begin_panic
// A trap would make HIP abort the process. So the wave only ends, and the host looks at the record
// after each wait.
__device__ __noinline__ void begin_panic(u64* record, u32 site, u32 many, u64 a = 0, u64 b = 0,
                                         u64 c = 0) {
  report(record, site, many, a, b, c, &__warpglass_has_panicked);
  __threadfence();
}

//: end_panic
INLINE void end_panic() { __builtin_amdgcn_endpgm(); }

//: narrow
template <class T> INLINE T narrow(Wrapping<T> wide) { return wide; }

//: truncate
template <class To, class From> INLINE void truncate(To& result, From x) {
  result = x >= From(greatest<To>) ? greatest<To> : x > From(least<To>) ? To(x) : least<To>;
}

//: SCOPED
#define SCOPED(function, ...) \
  (atomic.scope == 2 ? function##_system(__VA_ARGS__) : function(__VA_ARGS__))

//: atomicMin
// ROCm 5 has neither this nor the next for `i64`.
template <class T> INLINE T atomicMin(T* place, T value) {
  return __hip_atomic_fetch_min(place, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}
template <class T> INLINE T atomicMin_system(T* place, T value) {
  return __hip_atomic_fetch_min(place, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
}

//: atomicMax
template <class T> INLINE T atomicMax(T* place, T value) {
  return __hip_atomic_fetch_max(place, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}
template <class T> INLINE T atomicMax_system(T* place, T value) {
  return __hip_atomic_fetch_max(place, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
}

//: load_relaxed
template <class W> INLINE W load_relaxed(W* place, i64 scope) {
  return scope == 2 ? __hip_atomic_load(place, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM)
                    : __hip_atomic_load(place, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

//: store_relaxed
template <class W> INLINE void store_relaxed(W* place, W bits, i64 scope) {
  if (scope == 2) __hip_atomic_store(place, bits, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
  else __hip_atomic_store(place, bits, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}
