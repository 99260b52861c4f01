// expect error out-of-bounds
// zeros in 4*48
// launch stage 2 1 in 48
#include "../bulk.h"

__global__ void stage(const int* in, int n) {
  __shared__ Mbarrier full;
  __shared__ alignas(16) int tile[32];
  int first = 32 * blockIdx.x, bytes = 4 * (FAULTY ? 32 : min(32, n - first));
  INIT(&full, 1);
  ARRIVE_AND_EXPECT(&full, bytes);
  LOAD(tile, in + first, bytes, &full);  // reported
  WAIT(&full, 0);
}
