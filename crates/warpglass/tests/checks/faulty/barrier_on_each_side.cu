// expect error barrier-divergence
// buffer out 4*64
// launch sides 1 64 out 32
__global__ void sides(volatile int* out, int first_side) {
  if (FAULTY ? threadIdx.x < first_side : blockIdx.x < first_side) {
    out[threadIdx.x] = 1;
    __syncthreads();  // reported
    out[threadIdx.x] += 2;
  } else {
    __syncthreads();  // reported
    out[threadIdx.x] = 4;
  }
}
