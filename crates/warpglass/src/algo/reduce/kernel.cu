// Sum, minimum or maximum in one launch. Each block reduces its tiles to one partial result, and
// the last block of the grid combines those in index order. So the order of operations depends on
// the length, the alignment and the grid, but never on timing.
//
// The host defines:  INPUT, OUTPUT   the types of an element and of the result
//                    WIDE            INPUT widened to at least 32 bits
//                    TOTAL           the type to accumulate in
//                    OPERATOR        Sum, Min or Max
//                    THREADS, LOADS  threads in a block, and 16-byte loads in flight in each
#include "platform.cuh"

using Input = INPUT;
using Output = OUTPUT;
using Wide = WIDE;
using Total = TOTAL;

template <class T> constexpr bool is_float = T(1) / T(2) > T(0);
template <class T> constexpr bool is_signed = !(T(-1) > T(0));

// Floats start from NaN, which `fmin` and `fmax` pass over.
template <class T> __device__ T extreme(bool greatest) {
  if constexpr (is_float<T>) {
    return T(__uint_as_float(0x7fc00000));
  } else {
    constexpr T most = is_signed<T> ? ((T(1) << (8 * sizeof(T) - 2)) - 1) * 2 + 1 : T(-1);
    return greatest ? most : ~most;
  }
}

struct Sum {
  static constexpr bool grows = true;
  __device__ static Total identity() { return 0; }
  template <class T> __device__ static T apply(T a, T b) { return a + b; }
  // Signed overflow is undefined in C++; these wrap.
  __device__ static long long apply(long long a, long long b) { return u64(a) + u64(b); }
  __device__ static __int128 apply(__int128 a, __int128 b) {
    return (unsigned __int128)a + (unsigned __int128)b;
  }
};

struct Min {
  static constexpr bool grows = false;
  __device__ static Total identity() { return extreme<Total>(true); }
  template <class T> __device__ static T apply(T a, T b) {
    if constexpr (is_float<T>) return fmin(a, b);
    else return b < a ? b : a;
  }
};

struct Max {
  static constexpr bool grows = false;
  __device__ static Total identity() { return extreme<Total>(false); }
  template <class T> __device__ static T apply(T a, T b) {
    if constexpr (is_float<T>) return fmax(a, b);
    else return a < b ? b : a;
  }
};

using Operator = OPERATOR;

constexpr u32 per_vector = sizeof(uint4) / sizeof(Input);

// Elements First to First + Count, as a tree. Narrow ones stay in 32 bits, where adding is cheaper.
template <u32 First, u32 Count> __device__ auto fold(const Input (&items)[per_vector]) {
  if constexpr (Count > 1) {
    return Operator::apply(fold<First, Count / 2>(items), fold<First + Count / 2, Count / 2>(items));
  } else if constexpr (Operator::grows && sizeof(Input) == sizeof(Wide)) {
    return Total(items[First]);
  } else {
    return Wide(items[First]);
  }
}

__device__ Total reduce_vector(uint4 vector) {
  Input items[per_vector];
  memcpy(items, &vector, sizeof vector);
  return fold<0, per_vector>(items);
}

__device__ Total reduce_warp(Total value) {
#pragma unroll
  for (u32 flip = warp_width / 2; flip > 0; flip /= 2) {
    value = Operator::apply(value, shuffle_xor(value, flip));
  }
  return value;
}

// The result is right in thread 0. A barrier must separate two calls.
__device__ Total reduce_block(Total value) {
  constexpr u32 warps = THREADS / warp_width;
  __shared__ Total of_warp[warps];
  value = reduce_warp(value);
  if (threadIdx.x % warp_width == 0) of_warp[threadIdx.x / warp_width] = value;
  __syncthreads();
  if (threadIdx.x >= warp_width) return value;
  return reduce_warp(threadIdx.x < warps ? of_warp[threadIdx.x] : Operator::identity());
}

__device__ Total reduce_thread(const Input* __restrict__ input, u64 length) {
  const u64 to_boundary = (0 - u64(input)) % sizeof(uint4) / sizeof(Input);
  const u64 head = to_boundary < length ? to_boundary : length;
  const u64 count = (length - head) / per_vector;
  const uint4* __restrict__ vectors = reinterpret_cast<const uint4*>(input + head);

  constexpr u64 tile = THREADS * LOADS;
  Total total = Operator::identity();
  u64 i = blockIdx.x * tile + threadIdx.x;
  for (; i + (LOADS - 1) * THREADS < count; i += gridDim.x * tile) {
    uint4 loaded[LOADS];
#pragma unroll
    for (u32 k = 0; k < LOADS; k++) loaded[k] = vectors[i + k * THREADS];
    Total of_tile = reduce_vector(loaded[0]);
#pragma unroll
    for (u32 k = 1; k < LOADS; k++) of_tile = Operator::apply(of_tile, reduce_vector(loaded[k]));
    total = Operator::apply(total, of_tile);
  }
  // Only the last tile can be partial, so this stays within it.
#pragma unroll 1
  for (; i < count; i += THREADS) total = Operator::apply(total, reduce_vector(vectors[i]));

  if (blockIdx.x == 0) {
    const u64 tail = head + count * per_vector + threadIdx.x;
    if (threadIdx.x < head) total = Operator::apply(total, Total(input[threadIdx.x]));
    if (tail < length) total = Operator::apply(total, Total(input[tail]));
  }
  return total;
}

// `letters` has room for a partial result from each block, and is zero before and after. The result
// goes to `output` or, if that is null, to `mailbox` in the host's memory.
extern "C" __global__ void __launch_bounds__(THREADS)
reduce(const Input* __restrict__ input, u64 length, u64* letters, Output* output, u64* mailbox) {
  Total total = reduce_block(reduce_thread(input, length));

  if (gridDim.x > 1) {
    constexpr u32 words = Words<Total>::count;
    if (threadIdx.x == 0) send<Scope::device>(letters + blockIdx.x * words, total);
    // Only one block waits, and it is the last to start, so it keeps no other from running.
    if (blockIdx.x != gridDim.x - 1) return;
    total = Operator::identity();
    for (u32 block = threadIdx.x; block < gridDim.x; block += THREADS) {
      total = Operator::apply(total, receive<Total>(letters + block * words));
    }
    __syncthreads();
    total = reduce_block(total);
  }

  if (threadIdx.x != 0) return;
  if (output) {
    *output = Output(total);
  } else {
    send<Scope::system>(mailbox, Output(total));
  }
}
