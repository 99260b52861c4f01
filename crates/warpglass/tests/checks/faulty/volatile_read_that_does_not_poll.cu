// expect warning data-race
// zeros value 4
// buffer out 4
// launch peek 2 1 value out
__global__ void peek(volatile int* value, int* out) {
  if (blockIdx.x == 0) {
    *value = 42;  // reported
  } else {
    int seen;
    do seen = *value;  // reported
    while (!FAULTY && seen == 0);
    *out = seen;
  }
}
