// expect error data-race
// says before the next round
// zeros out 4*64
// zeros switches 4
// launch rounds 1 64 out 3 switches
__global__ void rounds(int* out, int count, const int* switches) {
  __shared__ int staged[64];
  for (int round = 0; round < count; round++) {
    staged[threadIdx.x] = round;  // reported
    __syncthreads();
    out[threadIdx.x] += staged[63 - threadIdx.x];  // reported
    if (*switches == FAULTY) __syncthreads();
  }
}
