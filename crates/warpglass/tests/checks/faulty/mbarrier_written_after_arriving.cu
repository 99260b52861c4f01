// expect error data-race
// buffer out 4*64
// launch exchange 1 64 out
#include "../bulk.h"

__global__ void exchange(int* out) {
  __shared__ Mbarrier met;
  __shared__ int values[64];
  if (threadIdx.x == 0) INIT(&met, 64);
  values[threadIdx.x] = -1;
  __syncthreads();
  if (FAULTY) ARRIVE(&met, 1);
  values[threadIdx.x] = threadIdx.x;  // reported
  if (!FAULTY) ARRIVE(&met, 1);
  WAIT(&met, 0);
  out[threadIdx.x] = values[63 - threadIdx.x];  // reported
}
