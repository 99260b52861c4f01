// expect any data-race
// zeros data 4*64
// zeros flag 4
// buffer out 4
// launch hand_over 2 64 data flag out
__global__ void hand_over(int* data, int* flag, int* out) {
  if (blockIdx.x == 0) {
    data[threadIdx.x] = 42;  // reported
    if (!FAULTY) __syncthreads();
    if (threadIdx.x > 0) return;
    __threadfence();
    atomicExch(flag, 1);
  } else if (threadIdx.x == 0) {
    while (atomicAdd(flag, 0) == 0) {}
    __threadfence();
    *out = data[40];  // reported
  }
}
