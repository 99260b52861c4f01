// expect error warp-mask
// says only 20 of
// buffer out 4*256
// launch clear 1 32 out 20
#include <mma.h>
using namespace nvcuda::wmma;

__global__ void clear(float* out, int n) {
  if (FAULTY && threadIdx.x >= n) return;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, 0);
  store_matrix_sync(out, sum, 16, mem_row_major);  // reported
}
