#include <cstdio>

__constant__ float taps[4];

template <class T> __global__ void clear(T* x) { x[threadIdx.x] = taps[0]; }

int main() {
  float values[5] = {}, *x;
  cudaMalloc(&x, sizeof values);
  printf("%d", cudaMemcpyToSymbol("taps", values, 16));
  printf(" %d", cudaMemcpyToSymbol(taps, values, sizeof values));
  printf(" %d", cudaMemcpyToSymbol(taps, values, 16, 0, cudaMemcpyDeviceToHost));
  printf(" %d", cudaMemcpy2D(x, 2, values, 2, 2 * sizeof(float), 2, cudaMemcpyHostToDevice));
  void (*volatile plain)(float*) = clear<float>;
  plain(x);
  printf(" %d", cudaGetLastError());
  clear<<<1, 2048>>>(x);
  printf(" %d", cudaGetLastError());
  clear<<<1, 5>>>(x);
  clear<<<1, 6>>>(x);
  printf(" %d\n", cudaDeviceSynchronize());
}
