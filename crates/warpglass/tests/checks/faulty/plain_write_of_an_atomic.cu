// expect error data-race
// zeros total 4
// launch count 1 64 total
__global__ void count(int* total) {
  if (threadIdx.x == 0) *total = 100;  // reported
  if (!FAULTY) __syncthreads();
  if (threadIdx.x >= 32) atomicAdd(total, 1);  // reported
}
