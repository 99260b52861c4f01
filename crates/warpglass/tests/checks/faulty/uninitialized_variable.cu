// expect error uninitialized
// says no value yet
// zeros in 4*32*5
// buffer out 4*32
// launch column_sums 1 32 in out 5
// download out
__global__ void column_sums(const float* in, float* out, int rows) {
  float sum IF_FAULTY(, = 0);
  for (int row = 0; row < rows; row++) sum += in[32 * row + threadIdx.x];  // reported
  out[threadIdx.x] = sum;
}
