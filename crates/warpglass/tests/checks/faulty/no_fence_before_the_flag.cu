// expect warning data-race
// zeros data 4
// zeros flag 4
// buffer out 4
// launch hand_over 2 1 data flag out
__global__ void hand_over(int* data, volatile int* flag, int* out) {
  if (blockIdx.x == 0) {
    *data = 42;  // reported
    if (!FAULTY) __threadfence();
    *flag = 1;
  } else {
    while (*flag == 0) {}
    __threadfence();
    *out = *data;  // reported
  }
}
