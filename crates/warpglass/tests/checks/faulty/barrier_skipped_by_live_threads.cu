// expect error barrier-divergence
// zeros out 4*64
// launch guarded 1 64 out 40
__global__ void guarded(int* out, int n) {
  if (!FAULTY && threadIdx.x >= n) return;
  if (threadIdx.x < n) {
    out[threadIdx.x] = 1;
    __syncthreads();  // reported
  }
  out[threadIdx.x] += 1;
  __syncthreads();  // reported
}
