// expect error data-race
// buffer out 4*512
// launch spread 1 64 out
#include <mma.h>
using namespace nvcuda::wmma;

__global__ void spread(float* out) {
  __shared__ __align__(32) float tile[256];
  for (int i = threadIdx.x; i < 256; i += 64) tile[i] = i;  // reported
  if (!FAULTY) __syncthreads();
  fragment<accumulator, 16, 16, 16, float> sum;
  load_matrix_sync(sum, tile, 16, mem_row_major);  // reported
  store_matrix_sync(out + threadIdx.x / 32 * 256, sum, 16, mem_row_major);
}
