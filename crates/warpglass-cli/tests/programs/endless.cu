// Kernels that race, print, and then never end.
__device__ void race_and_print(long long* x) {
  if (threadIdx.x % 32 == 0) x[0] = threadIdx.x;  // race
  if (threadIdx.x == 0) printf("started\n");
}

extern "C" __global__ void plain(long long* x, long long step) {
  race_and_print(x);
  for (long long i = 1; i != 0; i += step) x[1 + threadIdx.x] = i * x[65];  // plain
}

extern "C" __global__ void with_a_barrier(long long* x, long long step) {
  race_and_print(x);
  for (long long i = 1; i != 0; i += step) __syncthreads();  // with_a_barrier
}

__device__ __noinline__ long long tree(long long depth) {
  return depth < 2 ? depth : tree(depth - 1) * 3 + tree(depth - 2) * depth / 7;  // recursive
}

extern "C" __global__ void recursive(long long* x, long long step) {
  race_and_print(x);
  x[1 + threadIdx.x] = tree(50 * step);
}

// By then, several host threads share the blocks.
extern "C" __global__ void late(long long* x, long long step) {
  if (blockIdx.x != gridDim.x - 1) return;
  race_and_print(x);
  for (long long i = 1; i != 0; i += step) asm volatile("" ::"l"(i));  // late
}
