// expect error barrier-divergence
// buffer out 4*100
// launch strided 1 64 out 100
__global__ void strided(int* out, int n) {
  for (int i = threadIdx.x; i < (FAULTY ? n : n + threadIdx.x); i += 64) {
    if (i < n) out[i] = i;
    __syncthreads();  // reported
  }
  __syncthreads();  // reported
  out[threadIdx.x] += 1;
}
