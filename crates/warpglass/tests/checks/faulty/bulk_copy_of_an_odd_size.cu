// expect error misaligned
// zeros in 64
// launch stage 1 1 in 10
#include "../bulk.h"

__global__ void stage(const int* in, int n) {
  __shared__ Mbarrier full;
  __shared__ alignas(16) int tile[16];
  int bytes = FAULTY ? 4 * n : (4 * n + 15) / 16 * 16;
  INIT(&full, 1);
  ARRIVE_AND_EXPECT(&full, bytes);
  LOAD(tile, in, bytes, &full);  // reported
  WAIT(&full, 0);
}
