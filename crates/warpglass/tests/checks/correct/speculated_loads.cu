// The compiler makes every thread load these variables, although only the one that writes them reads them.
#include "data.h"

__device__ int last_seen;

// zeros zeros 4*64
// launch own 1 64 zeros
__global__ void own(int* zeros) {
  __shared__ int best, sum;
  int t = threadIdx.x, zero = zeros[t], result = 0;
  if (t == 2) best = 7 + zero, sum = 3 + zero, last_seen = 5 + zero;
  zeros[t] = zero;
  if (t == 2 && best == 7) zeros[t] = 1;
  if (t == 2) result += sum;
  if (t != 2 || last_seen != 5) result += 100;
  assert(result == (t == 2 ? 3 : 100) && zeros[t] == (t == 2));
}
