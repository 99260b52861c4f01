// expect error uninitialized
// zeros out 4*3
// launch leftover 3 32 out
__global__ void leftover(int* out) {
  __shared__ int staged[32];
  if (!FAULTY || blockIdx.x != 2) staged[threadIdx.x] = threadIdx.x;
  __syncthreads();
  int value = staged[31 - threadIdx.x];  // reported
  if (value == 7) out[blockIdx.x] = 1;  // reported
}
