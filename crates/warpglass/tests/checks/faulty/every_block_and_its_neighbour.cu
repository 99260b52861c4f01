// expect error data-race
// zeros data 4*25601
// zeros out 4*25601
// launch smooth 400 64 data out
__global__ void smooth(int* data, int* out) {
  int i = 64 * blockIdx.x + threadIdx.x;
  int sum = data[i] + data[i + 1] + 1;  // reported
  __syncthreads();
  (FAULTY ? data : out)[i] = sum;  // reported
}
