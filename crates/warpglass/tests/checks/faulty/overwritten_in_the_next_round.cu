// expect error data-race
// zeros out 4*64
// launch rounds 1 64 out 3
__global__ void rounds(int* out, int count) {
  __shared__ int staged[64];
  for (int round = 0; round < count; round++) {
    staged[threadIdx.x] = round;  // reported
    __syncthreads();
    out[threadIdx.x] += staged[63 - threadIdx.x];  // reported
    if (!FAULTY) __syncthreads();
  }
}
