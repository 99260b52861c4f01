// expect warning data-race
// says a fence is missing
// zeros data 4
// zeros flag 4
// buffer out 4
// launch hand_over 2 1 data flag out 0
__global__ void hand_over(int* data, int* flag, int* out, int mode) {
  if (blockIdx.x == 0) {
    *data = 42;  // reported
    if (mode == FAULTY) __threadfence();
    atomicExch(flag, 1);
  } else {
    while (atomicAdd(flag, 0) == 0) {}
    __threadfence();
    *out = *data;  // reported
  }
}
