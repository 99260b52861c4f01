// expect error data-race
// buffer out 4*32
// launch swap 1 32 out
__global__ void swap(int* out) {
  __shared__ int staged[32];
  staged[threadIdx.x] = threadIdx.x;  // reported
  int other = __shfl_xor_sync(~0u, threadIdx.x, 1) + __all_sync(~0u, threadIdx.x > 40);
  if (!FAULTY) __syncwarp();
  out[threadIdx.x] = staged[other];  // reported
}
