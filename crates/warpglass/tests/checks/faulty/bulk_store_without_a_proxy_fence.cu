// expect warning data-race
// buffer out 256
// launch store 1 64 out
#include "../bulk.h"

__global__ void store(int* out) {
  __shared__ alignas(16) int tile[64];
  tile[threadIdx.x] = threadIdx.x;  // reported
  if (!FAULTY) PROXY_FENCE();
  __syncthreads();
  if (threadIdx.x == 0) {
    STORE(out, tile, 256);  // reported
    COMMIT();
    WAIT_FOR_READS(0);
  }
}
