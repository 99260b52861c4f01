// expect error deadlock
// says 192 bytes more than it expects
// zeros in 256
// launch stage 1 64 in
#include "../bulk.h"

__global__ void stage(const int* in) {
  __shared__ Mbarrier full;
  __shared__ alignas(16) int tile[64];
  if (threadIdx.x == 0) {
    INIT(&full, 1);
    ARRIVE_AND_EXPECT(&full, FAULTY ? 64 : 256);
    LOAD(tile, in, 256, &full);
  }
  __syncthreads();
  WAIT(&full, 0);  // reported
}
