// expect error data-race
// buffer out 4*64
// launch reverse 1 64 out
__global__ void reverse(int* out) {
  __shared__ int staged[64];
  staged[threadIdx.x] = 100 + threadIdx.x;  // reported
  if (!FAULTY) __syncthreads();
  out[threadIdx.x] = staged[(threadIdx.x + 32) % 64];  // reported
}
