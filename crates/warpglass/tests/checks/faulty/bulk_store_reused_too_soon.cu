// expect error data-race
// says wait_group.read
// buffer out 32
// launch store 1 1 out
#include "../bulk.h"

__global__ void store(int4* out) {
  __shared__ int4 staged;
  for (int i = 0; i < 2; i++) {
    staged = {i, i, i, i};  // reported
    PROXY_FENCE();
    STORE(out + i, &staged, 16);  // reported
    COMMIT();
    WAIT_FOR_READS(FAULTY ? 1 : 0);
  }
}
