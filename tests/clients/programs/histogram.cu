// Sorts, scans and counts with Thrust on a stream: `histogram default|custom|faulty`.
#include <thrust/device_vector.h>
#include <thrust/for_each.h>
#include <thrust/host_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include <cstdio>
#include <string>

// Takes Thrust's temporary storage from the stream's pool.
struct StreamAllocator {
  using value_type = char;
  cudaStream_t stream;
  int uses = 0;

  char* allocate(std::ptrdiff_t bytes) {
    char* memory = nullptr;
    cudaMallocAsync(&memory, bytes, stream);
    uses++;
    return memory;
  }

  void deallocate(char* memory, size_t) { cudaFreeAsync(memory, stream); }
};

struct Count {
  int* bins;
  bool atomically;

  __device__ void operator()(int value) const {
    if (atomically) {
      atomicAdd(&bins[value % 4], 1);
    } else {
      bins[value % 4] += 1;  // reported
    }
  }
};

template <class Policy>
void work(Policy policy, cudaStream_t stream, bool faulty) {
  const int n = 10000;
  thrust::host_vector<int> shuffled(n);
  for (int i = 0; i < n; i++) shuffled[i] = i * 7919 % n;
  thrust::device_vector<int> values = shuffled, sums(n), bins(4);

  thrust::sort(policy, values.begin(), values.end());
  thrust::inclusive_scan(policy, values.begin(), values.end(), sums.begin());
  thrust::for_each(policy, values.begin(), values.end(), Count{bins.data().get(), !faulty});
  int total = thrust::reduce(policy, values.begin(), values.end());
  cudaStreamSynchronize(stream);
  std::printf("%d %d %d %d\n", int(values[1234]), int(sums[100]), total, int(bins[3]));
}

int main(int, char** argv) {
  const std::string mode = argv[1];
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  if (mode == "custom") {
    StreamAllocator allocator{stream};
    work(thrust::cuda::par(allocator).on(stream), stream, false);
    std::printf("the allocator was %s\n", allocator.uses ? "used" : "not used");
  } else {
    work(thrust::cuda::par.on(stream), stream, mode == "faulty");
  }
  cudaStreamDestroy(stream);
}
