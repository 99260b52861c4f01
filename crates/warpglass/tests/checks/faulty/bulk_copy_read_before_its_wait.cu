// expect error data-race
// says asynchronous copy
// zeros in 256
// buffer out 256
// launch stage 1 64 in out
#include "../bulk.h"

__global__ void stage(const int* in, int* out) {
  __shared__ Mbarrier full;
  __shared__ alignas(16) int tile[64];
  if (threadIdx.x == 0) {
    INIT(&full, 1);
    ARRIVE_AND_EXPECT(&full, 256);
    LOAD(tile, in, 256, &full);  // reported
  }
  __syncthreads();
  if (!FAULTY || threadIdx.x < 32) WAIT(&full, 0);
  out[threadIdx.x] = tile[threadIdx.x];  // reported
}
