// Reverses each block's part of an array through shared memory.
#include <cstdio>
#include <cstring>
#include <vector>

constexpr int BLOCK = 128;

__global__ void reverse(int* x) {
  __shared__ int staged[BLOCK];
  int* part = x + blockIdx.x * BLOCK;
  staged[threadIdx.x] = part[threadIdx.x];
  __syncthreads();
  part[threadIdx.x] = staged[BLOCK - 1 - threadIdx.x];
}

__global__ void scale(int* x, int factor, int last) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i <= last) x[i] *= factor;  // reported
}

int main(int argc, char** argv) {
  const bool faulty = argc > 1 && std::strcmp(argv[1], "faulty") == 0;
  const int n = 4 * BLOCK;
  std::vector<int> host(n);
  for (int i = 0; i < n; i++) host[i] = i;

  int* x;
  cudaMalloc(&x, n * sizeof(int));  // allocated
  cudaMemcpy(x, host.data(), n * sizeof(int), cudaMemcpyHostToDevice);
  reverse<<<n / BLOCK, BLOCK>>>(x);
  scale<<<n / BLOCK + 1, BLOCK>>>(x, 3, faulty ? n : n - 1);
  cudaError_t status = cudaMemcpy(host.data(), x, n * sizeof(int), cudaMemcpyDeviceToHost);
  if (status != cudaSuccess) {
    std::printf("%s\n", cudaGetErrorName(status));
    return 1;
  }
  cudaFree(x);
  std::printf("%d %d %d\n", host[0], host[BLOCK], host[n - 1]);
}
