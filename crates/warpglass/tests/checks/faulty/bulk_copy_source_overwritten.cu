// expect error data-race
// zeros data 256
// launch stage 1 1 data
#include "../bulk.h"

__global__ void stage(int* data) {
  __shared__ Mbarrier full;
  __shared__ alignas(16) int tile[64];
  INIT(&full, 1);
  ARRIVE_AND_EXPECT(&full, 256);
  LOAD(tile, data, 256, &full);  // reported
  if (!FAULTY) WAIT(&full, 0);
  data[40] = 1;  // reported
  WAIT(&full, 0);
}
