// expect error data-race
// buffer out 4*32
// launch hand_over 1 64 out
__global__ void hand_over(int* out) {
  __shared__ int staged[32];
  if (threadIdx.x < 32) {
    staged[threadIdx.x] = threadIdx.x;  // reported
    asm volatile("bar.sync 1, 64;" ::: "memory");
  } else {
    asm volatile("bar." IF_FAULTY("arrive", "sync") " 1, 64;" ::: "memory");
    out[threadIdx.x - 32] = staged[threadIdx.x - 32];  // reported
  }
}
