// What Warpglass is compared with. The benchmark builds this into a library with nvcc and calls it
// in its own process, on its own buffers.
#include <cstdio>
#include <cstdlib>

#include <cub/device/device_reduce.cuh>
#include <cub/version.cuh>
#include <thrust/execution_policy.h>
#include <thrust/reduce.h>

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

}  // namespace

extern "C" int cub_version() { return CUB_VERSION; }

// Sums `repeats` times over, and gives the device's time for all of them.
extern "C" float cub_sum_timed(const float* input, int length, int repeats, float* milliseconds) {
  Cub& cub = state();
  check(cudaEventRecord(cub.start, cub.stream));
  for (int i = 0; i < repeats; i++) cub.sum(input, length);
  check(cudaEventRecord(cub.end, cub.stream));
  float result = cub.result();
  check(cudaEventElapsedTime(milliseconds, cub.start, cub.end));
  return result;
}

extern "C" float cub_sum_to_host(const float* input, int length) {
  state().sum(input, length);
  return state().result();
}

extern "C" float thrust_sum_to_host(const float* input, int length) {
  return thrust::reduce(thrust::device, input, input + length);
}
