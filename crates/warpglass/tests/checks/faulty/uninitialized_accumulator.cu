// expect error uninitialized
// zeros in 2*256
// buffer out 4*256
// launch square 1 32 in out
// download out
#include <mma.h>
using namespace nvcuda::wmma;

__global__ void square(const half* in, float* out) {
  fragment<matrix_a, 16, 16, 16, half, row_major> a;
  fragment<matrix_b, 16, 16, 16, half, row_major> b;
  fragment<accumulator, 16, 16, 16, float> sum;
  load_matrix_sync(a, in, 16);
  load_matrix_sync(b, in, 16);
  IF_FAULTY(load_matrix_sync(sum, out, 16, mem_row_major), fill_fragment(sum, 0));  // reported
  mma_sync(sum, a, b, sum);
  store_matrix_sync(out, sum, 16, mem_row_major);
}
