// expect error api-misuse
// says before it is set up
// says after it was invalidated
// says after its memory was overwritten
// says gets 3 arrivals when it lacks only 2 of 2
// launch misuse 4 1
#include "../bulk.h"

__global__ void misuse() {
  __shared__ Mbarrier met[2];
  int way = FAULTY ? blockIdx.x : -1;
  INIT(&met[0], 2);
  if (way != 0) INIT(&met[1], 9);
  ARRIVE(&met[1], 1);  // reported
  if (way == 1) INVALIDATE(&met[1]);  // reported
  ARRIVE(&met[1], 1);  // reported
  if (way == 2) met[1] = 0;
  ARRIVE(&met[1], 1);  // reported
  ARRIVE(&met[0], way == 3 ? 3 : 2);  // reported
}
