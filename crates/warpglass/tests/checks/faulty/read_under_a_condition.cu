// expect error data-race
// says read by thread (40, 0, 0)
// zeros out 4*64
// launch pick 1 64 out
__global__ void pick(int* out) {
  __shared__ int best;
  if (threadIdx.x == 2) best = out[2] + 7;  // reported
  if (!FAULTY) __syncthreads();
  out[threadIdx.x] = threadIdx.x == 40 ? best : 1;  // reported
}
