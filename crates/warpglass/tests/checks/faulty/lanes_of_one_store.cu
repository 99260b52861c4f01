// expect error data-race
// buffer out 4*16
// launch halve 1 32 out
__global__ void halve(int* out) {
  out[threadIdx.x / 2] = FAULTY ? threadIdx.x : threadIdx.x / 2;  // reported
}
