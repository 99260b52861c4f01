// expect error out-of-bounds
// buffer out 4*24*16
// launch clear 2 32 out 24
#include <mma.h>
using namespace nvcuda::wmma;

__global__ void clear(float* out, int rows) {
  int row = 16 * blockIdx.x;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, 0);
  if (row + (FAULTY ? 1 : 16) <= rows) store_matrix_sync(out + 16 * row, sum, 16, mem_row_major);  // reported
}
