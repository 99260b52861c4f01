// kernels.cl and numba_simulator.py hold the first three again, statement for statement.

extern "C" __global__ void saxpy(const float* x, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = 3.0f * x[i] + y[i];
}

extern "C" __global__ void matmul(const float* a, const float* b, float* c, int n) {
  __shared__ float a_tile[16][16], b_tile[16][16];
  int x = threadIdx.x, y = threadIdx.y;
  int column = blockIdx.x * 16 + x, row = blockIdx.y * 16 + y;
  float sum = 0;
  for (int start = 0; start < n; start += 16) {
    a_tile[y][x] = a[row * n + start + x];
    b_tile[y][x] = b[(start + y) * n + column];
    __syncthreads();
    for (int k = 0; k < 16; k++) sum += a_tile[y][k] * b_tile[k][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

extern "C" __global__ void reduction(const float* x, float* sums, int n) {
  __shared__ float partial[256];
  int t = threadIdx.x, i = blockIdx.x * 256 + t;
  partial[t] = i < n ? x[i] : 0;
  __syncthreads();
  for (int width = 128; width > 0; width /= 2) {
    if (t < width) partial[t] += partial[t + width];
    __syncthreads();
  }
  if (t == 0) sums[blockIdx.x] = partial[0];
}

// saxpy in an order with no locality. The polynomial is a permutation when n is a power of ten.
extern "C" __global__ void scattered_saxpy(const float* x, float* y, int n) {
  unsigned long long i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int j = (61803399 + 41421370 * i) % n * i % n;
  y[j] = 3.0f * x[j] + y[j];
}
