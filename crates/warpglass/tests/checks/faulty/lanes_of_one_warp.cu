// expect error data-race
// buffer out 4*32
// launch swap 1 32 out
__global__ void swap(int* out) {
  __shared__ int staged[32];
  staged[threadIdx.x] = threadIdx.x;  // reported
  if (!FAULTY) __syncwarp();
  out[threadIdx.x] = staged[threadIdx.x ^ 1];  // reported
}
