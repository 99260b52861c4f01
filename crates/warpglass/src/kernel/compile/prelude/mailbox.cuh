// Panics and printing. `failure.rs` reads the records, and the runtime sets the mailbox's address.

//: __warpglass_mailbox
extern "C" {
__constant__ u64* __warpglass_mailbox;
}

//: panic
// The first thread to get here tells the host, and its trap ends the rest. The virtual GPU has this
// function built in.
extern "C" __device__ __noinline__ __attribute__((used, noreturn)) void __warpglass_panic(
    volatile u64* to, const u64* record, u32 words) {
  static u32 __claimed;
  if (atomicExch(&__claimed, 1) == 0) {
#pragma unroll 1
    for (u32 k = 1; k < words; k++) to[k] = record[k];
    __threadfence_system();
    to[0] = record[0];
    __threadfence_system();
    __trap();
  }
  asm volatile("exit;");
  __builtin_unreachable();
}
// The host knows each site's place in the Rust, and what its values mean.
template <class... Values>
__device__ __noinline__ __attribute__((noreturn)) void panic(u32 site, Values... values) {
  const u64 record[] = {site + 1,   threadIdx.x, threadIdx.y, threadIdx.z,
                        blockIdx.x, blockIdx.y,  blockIdx.z,  u64(values)...};
  __warpglass_panic(__warpglass_mailbox, record, sizeof record / 8);
}

//: print
template <class... Values> __device__ __noinline__ void print(u32 site, Values... values) {
  const u64 entry[] = {ENTRY_MARK << 32 | site, values...}, words = sizeof entry / 8;
  u64* used = __warpglass_mailbox + RECORD_WORDS;
  const u64 start = atomicAdd(used, words);
  if (start + words > LOG_WORDS) return;
  volatile u64* to = used + 1 + start;
  for (u32 k = 1; k < words; k++) to[k] = entry[k];
  __threadfence_system();
  to[0] = entry[0];
  __threadfence_system();
}

//: word
template <class T> INLINE u64 word(T value) {
  if constexpr (is_float<T>) return bit_cast<Unsigned<T>>(value);
  else return u64(value);
}

//: high_word
INLINE u64 high_word(u128 value) { return value >> 64; }
