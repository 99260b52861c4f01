extern "C" __global__ void saxpy(float a, const float* x, float* y, int last) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i <= last) y[i] += a * x[i];  // reported
}
