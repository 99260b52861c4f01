#include <cuda/barrier>

#include "expect.h"

#pragma nv_diag_suppress static_var_with_dynamic_init

// A wait with a limit ends, although its phase never does.
// launch give_up 2 64
__global__ void give_up(int*) {
  __shared__ cuda::barrier<cuda::thread_scope_block> met;
  if (threadIdx.x == 0) init(&met, blockDim.x + 1);
  __syncthreads();
  (void)met.arrive();
  EXPECT(!met.try_wait_parity_for(false, cuda::std::chrono::milliseconds(200)));
  __syncthreads();
  if (threadIdx.x == 0) (void)met.arrive();
  met.wait_parity(false);
}

// One thread does a long job, and looks at the barrier after each step.
// launch busy 1 64
__global__ void busy(int* memory) {
  __shared__ cuda::barrier<cuda::thread_scope_block> met;
  if (threadIdx.x == 0) init(&met, 1);
  __syncthreads();
  if (threadIdx.x == 0) {
    while (memory[0] < 40000 && !cuda::ptx::mbarrier_test_wait_parity(cuda::device::barrier_native_handle(met), 0)) memory[0]++;
    (void)met.arrive();
  }
  met.wait_parity(false);
  EXPECT(memory[0] == 40000);
}
