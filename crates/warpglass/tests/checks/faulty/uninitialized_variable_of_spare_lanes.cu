// expect error uninitialized
// zeros in 4*20
// zeros total 4
// launch add_up 1 32 in total 20
__global__ void add_up(const int* in, int* total, int n) {
  int value IF_FAULTY(, = 0);
  if (threadIdx.x < n) value = in[threadIdx.x];
  for (int distance = 16; distance > 0; distance /= 2) value += __shfl_down_sync(~0u, value, distance);  // reported
  if (threadIdx.x == 0) atomicAdd(total, value);  // reported
}
