// expect any data-race
// zeros data 4
// zeros flag 4
// buffer out 4*32
// launch hand_over 2 32 data flag out
__global__ void hand_over(int* data, int* flag, int* out) {
  if (blockIdx.x == 0) {
    if (threadIdx.x > 0) return;
    *data = 42;  // reported
    __threadfence();
    atomicExch(flag, 1);
  } else {
    if (threadIdx.x == 0) {
      while (atomicAdd(flag, 0) == 0) {}
      __threadfence();
    }
    if (!FAULTY) __syncwarp();
    out[threadIdx.x] = *data;  // reported
  }
}
