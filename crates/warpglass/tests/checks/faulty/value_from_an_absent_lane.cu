// expect error warp-mask
// buffer out 4
// launch total 1 20 out
// download out
__global__ void total(int* out) {
  int sum = threadIdx.x;
  for (int distance = 16; distance > 0; distance /= 2) {
    int other = __shfl_down_sync(~0u, sum, distance);  // reported
    if (FAULTY || threadIdx.x + distance < blockDim.x) sum += other;
  }
  if (threadIdx.x == 0) *out = sum;
}
