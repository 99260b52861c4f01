// expect error data-race
// zeros in 4*32
// buffer out 4*32
// launch stage 1 32 in out
__global__ void stage(const int* in, int* out) {
  __shared__ int staged[32];
  unsigned to = __cvta_generic_to_shared(staged + threadIdx.x);
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(to), "l"(in + threadIdx.x) : "memory");  // reported
  if (!FAULTY) asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
  out[threadIdx.x] = staged[threadIdx.x];  // reported
}
