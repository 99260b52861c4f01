// expect error data-race
// zeros in 4*64
// buffer out 4*64
// launch stage 1 64 in out
__global__ void stage(const int* in, int* out) {
  __shared__ int staged[64];
  unsigned to = __cvta_generic_to_shared(staged + threadIdx.x);
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(to), "l"(in + threadIdx.x) : "memory");  // reported
  if (FAULTY) __syncthreads();
  asm volatile("cp.async.wait_all;" ::: "memory");
  if (!FAULTY) __syncthreads();
  out[threadIdx.x] = staged[63 - threadIdx.x];  // reported
}
