// expect error data-race
// says is freed while
// launch share 1 32
__global__ void share() {
  __shared__ volatile int* values;
  if (threadIdx.x == 0) values = new int[32];
  __syncwarp();
  ((int*)values)[threadIdx.x] = 1;  // reported
  IF_FAULTY(asm volatile("" ::: "memory"), __syncwarp());
  if (threadIdx.x == 0) delete[] values;  // reported
}
