// expect warning data-race
// zeros values 4*4
// buffer out 4
// launch gather 1 33 values out 4
__global__ void gather(volatile int* values, int* out, int n) {
  if (threadIdx.x < n) values[threadIdx.x] = 1;  // reported
  if (!FAULTY) __syncthreads();
  if (threadIdx.x != 32) return;
  int sum = 0;
  for (int i = 0; i < n; i++) sum += values[i];  // reported
  *out = sum;
}
