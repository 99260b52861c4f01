// expect error uninitialized
// launch count 1 32
__global__ void count() {
  __shared__ int total;
  if (!FAULTY && threadIdx.x == 0) total = 0;
  __syncthreads();
  atomicAdd(&total, threadIdx.x);  // reported
}
