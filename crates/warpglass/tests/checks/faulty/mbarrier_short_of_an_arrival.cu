// expect error deadlock
// says lacks 4 of 64 arrivals
// launch meet 1 64 60
#include <cuda/barrier>
#pragma nv_diag_suppress static_var_with_dynamic_init

__global__ void meet(int n) {
  __shared__ cuda::barrier<cuda::thread_scope_block> met;
  if (threadIdx.x == 0) init(&met, blockDim.x);
  __syncthreads();
  if (threadIdx.x >= n) {
    if (!FAULTY) met.arrive_and_drop();
    return;
  }
  met.arrive_and_wait();  // reported
}
