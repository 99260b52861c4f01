extern "C" __global__ void fill(int* x) { x[threadIdx.x] = 7; }

extern "C" __global__ void count(int* x) { *x += 1; }

extern "C" __global__ void peek(int* x) {
  if (blockIdx.x == 0) atomicAdd(x, 1);
  else x[1] = x[0];
}
