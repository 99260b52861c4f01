// expect warning misaligned
// buffer out 4*20*16
// launch clear 1 32 out
#include <mma.h>
using namespace nvcuda::wmma;

__global__ void clear(float* out) {
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, 0);
  store_matrix_sync(out, sum, FAULTY ? 18 : 20, mem_row_major);  // reported
}
