// What Warpglass is compared with. The benchmark builds this into a library with nvcc and calls it
// in its own process, on its own buffers.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>

#include <cub/cub.cuh>
#include <thrust/binary_search.h>
#include <thrust/execution_policy.h>
#include <thrust/gather.h>
#include <thrust/reduce.h>
#include <thrust/scatter.h>

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;

// Inputs `a` and `b` of `n` and `m` elements, outputs `x` and `y`, and a count that is zero at
// first.
struct Arrays {
  void *a, *b, *x, *y;
  int* count;
  int n, m;
};

namespace {

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "a peer failed: %s\n", cudaGetErrorString(status));
  std::exit(1);
}

// Everything that CUB needs, made once and outside the timings.
struct Cub {
  cudaStream_t stream;
  cudaEvent_t start, end;
  void* scratch;
  size_t scratch_bytes = 1 << 20;
  float *on_device, *on_host;

  Cub() {
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&end));
    check(cudaMalloc(&scratch, scratch_bytes));
    check(cudaMalloc(&on_device, sizeof(float)));
    check(cudaMallocHost(&on_host, sizeof(float)));
  }

  void sum(const float* input, int length) {
    size_t bytes = scratch_bytes;
    check(cub::DeviceReduce::Sum(scratch, bytes, input, on_device, length, stream));
  }

  float result() {
    check(cudaMemcpyAsync(on_host, on_device, sizeof(float), cudaMemcpyDeviceToHost, stream));
    check(cudaStreamSynchronize(stream));
    return *on_host;
  }
};

Cub& state() {
  static Cub state;
  return state;
}

struct Square {
  __device__ u64 operator()(u32 x) const { return u64(x) * x; }
};
struct Mix {
  __device__ u32 operator()(u32 a, u32 b) const { return a ^ b; }
};
struct Upper {
  template <class T> __device__ bool operator()(T x) const { return x >> (8 * sizeof(T) - 1); }
};
struct Less {
  __device__ bool operator()(u32 a, u32 b) const { return a < b; }
};

// With null scratch it says how much it needs. Lengths are `int`, which is CUB's quickest case.
using Workload = std::function<cudaError_t(void*, size_t&, const Arrays&, cudaStream_t)>;
#define WORKLOAD(...) \
  [](void* t, size_t& bytes, const Arrays& p, cudaStream_t s) { return __VA_ARGS__; }
// CUB has none of these. Thrust's need no scratch, and here do not wait.
#define THRUST(call, ...)                                                                \
  WORKLOAD(t ? void(thrust::call(thrust::cuda::par_nosync.on(s), __VA_ARGS__)) : void(), \
           cudaSuccess)

template <class T> Workload sort_keys() {
  return WORKLOAD(
      cub::DeviceRadixSort::SortKeys(t, bytes, (const T*)p.a, (T*)p.x, p.n, 0, 8 * sizeof(T), s));
}

template <class T> Workload exclusive_sum() {
  return WORKLOAD(cub::DeviceScan::ExclusiveSum(t, bytes, (const T*)p.a, (T*)p.x, p.n, s));
}

template <class K> Workload sort_pairs() {
  return WORKLOAD(cub::DeviceRadixSort::SortPairs(t, bytes, (const K*)p.a, (K*)p.x, (const u32*)p.b,
                                                  (u32*)p.y, p.n, 0, 8 * sizeof(K), s));
}

template <class T> Workload select_upper() {
  return WORKLOAD(
      cub::DeviceSelect::If(t, bytes, (const T*)p.a, (T*)p.x, p.count, p.n, Upper(), s));
}

const std::map<std::string, Workload> workloads = {
    {"sum", WORKLOAD(cub::DeviceReduce::Sum(t, bytes, (const float*)p.a, (float*)p.x, p.n, s))},
    {"sum bytes", WORKLOAD(cub::DeviceReduce::Sum(t, bytes, (const u8*)p.a, (u64*)p.x, p.n, s))},
    {"squares",
     WORKLOAD(cub::DeviceReduce::TransformReduce(t, bytes, (const u32*)p.a, (u64*)p.x, p.n,
                                                 cuda::std::plus<>(), Square(), u64(0), s))},
    {"fold",
     WORKLOAD(cub::DeviceReduce::Reduce(t, bytes, (const u32*)p.a, (u32*)p.x, p.n, Mix(), 0u, s))},
    {"arg max", WORKLOAD(cub::DeviceReduce::ArgMax(t, bytes, (const float*)p.a, (float*)p.x + 2,
                                                   (std::int64_t*)p.x, p.n, s))},
    {"scan u8", exclusive_sum<u8>()},
    {"scan u32", exclusive_sum<u32>()},
    {"scan u64", exclusive_sum<u64>()},
    {"scan f32",
     WORKLOAD(cub::DeviceScan::InclusiveSum(t, bytes, (const float*)p.a, (float*)p.x, p.n, s))},
    {"scan by",
     WORKLOAD(cub::DeviceScan::InclusiveScan(t, bytes, (const u32*)p.a, (u32*)p.x, Mix(), p.n, s))},
    {"select u8", select_upper<u8>()},
    {"select u32", select_upper<u32>()},
    {"select u64", select_upper<u64>()},
    {"flagged", WORKLOAD(cub::DeviceSelect::Flagged(t, bytes, (const u32*)p.a, (const u8*)p.b,
                                                    (u32*)p.x, p.count, p.n, s))},
    {"partition", WORKLOAD(cub::DevicePartition::If(t, bytes, (const u32*)p.a, (u32*)p.x, p.count,
                                                    p.n, Upper(), s))},
    {"unique",
     WORKLOAD(cub::DeviceSelect::Unique(t, bytes, (const u32*)p.a, (u32*)p.x, p.count, p.n, s))},
    {"sort u8", sort_keys<u8>()},
    {"sort u16", sort_keys<u16>()},
    {"sort u32", sort_keys<u32>()},
    {"sort u64", sort_keys<u64>()},
    {"sort f32", sort_keys<float>()},
    {"sort f64", sort_keys<double>()},
    {"pairs u32", sort_pairs<u32>()},
    {"pairs u64", sort_pairs<u64>()},
    {"merge", WORKLOAD(cub::DeviceMergeSort::StableSortKeysCopy(t, bytes, (const u32*)p.a,
                                                                (u32*)p.x, p.n, Less(), s))},
    {"merge pairs",
     WORKLOAD(cub::DeviceMergeSort::SortPairsCopy(t, bytes, (const u32*)p.a, (const u32*)p.b,
                                                  (u32*)p.x, (u32*)p.y, p.n, Less(), s))},
    {"by key", WORKLOAD(cub::DeviceReduce::ReduceByKey(t, bytes, (const u32*)p.a, (u32*)p.x,
                                                       (const float*)p.b, (float*)p.y, p.count,
                                                       cuda::std::plus<>(), p.n, s))},
    {"encode", WORKLOAD(cub::DeviceRunLengthEncode::Encode(t, bytes, (const u32*)p.a, (u32*)p.x,
                                                           (u32*)p.y, p.count, p.n, s))},
    {"segments",
     WORKLOAD(cub::DeviceSegmentedReduce::Sum(t, bytes, (const float*)p.a, (float*)p.x, p.m - 1,
                                              (const int*)p.b, (const int*)p.b + 1, s))},
    {"bins u8", WORKLOAD(cub::DeviceHistogram::HistogramEven(t, bytes, (const u8*)p.a, (u32*)p.x,
                                                             257, 0, 256, p.n, s))},
    {"bins f32", WORKLOAD(cub::DeviceHistogram::HistogramEven(
                     t, bytes, (const float*)p.a, (u32*)p.x, p.m + 1, 0.f, 1.f, p.n, s))},
    {"edges", WORKLOAD(cub::DeviceHistogram::HistogramRange(t, bytes, (const float*)p.a, (u32*)p.x,
                                                            p.m, (const float*)p.b, p.n, s))},
    {"search", THRUST(lower_bound, (const u32*)p.b, (const u32*)p.b + p.m, (const u32*)p.a,
                      (const u32*)p.a + p.n, (u32*)p.x)},
    {"gather", THRUST(gather, (const u32*)p.b, (const u32*)p.b + p.n, (const u32*)p.a, (u32*)p.x)},
    {"scatter",
     THRUST(scatter, (const u32*)p.a, (const u32*)p.a + p.n, (const u32*)p.b, (u32*)p.x)},
};

// CUB leaves the rest of a partition backwards at the end of `x`. To compare, move it to `y`.
__global__ void separate(Arrays p) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= p.n - *p.count) return;
  u32 &from = ((u32*)p.x)[p.n - 1 - i], &to = ((u32*)p.y)[i];
  to = from, from = 0;
}

}  // namespace

extern "C" int cub_version() { return CUB_VERSION; }

extern "C" float run_workload(const char* name, const Arrays* arrays, int repeats) {
  Cub& cub = state();
  const Workload& workload = workloads.at(name);
  size_t bytes = 0;
  check(workload(nullptr, bytes, *arrays, cub.stream));
  if (bytes > cub.scratch_bytes) {
    check(cudaFree(cub.scratch));
    check(cudaMalloc(&cub.scratch, cub.scratch_bytes = bytes));
  }
  check(cudaEventRecord(cub.start, cub.stream));
  for (int i = 0; i < repeats; i++) check(workload(cub.scratch, bytes, *arrays, cub.stream));
  check(cudaEventRecord(cub.end, cub.stream));
  if (name == std::string("partition"))
    separate<<<arrays->n / 256 + 1, 256, 0, cub.stream>>>(*arrays);
  check(cudaStreamSynchronize(cub.stream));
  float milliseconds;
  check(cudaEventElapsedTime(&milliseconds, cub.start, cub.end));
  return milliseconds;
}

extern "C" float cub_sum_to_host(const float* input, int length) {
  state().sum(input, length);
  return state().result();
}

extern "C" float thrust_sum_to_host(const float* input, int length) {
  return thrust::reduce(thrust::device, input, input + length);
}
