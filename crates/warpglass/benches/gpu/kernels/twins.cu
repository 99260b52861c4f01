// The kernels of rust.rs as a CUDA programmer would write them: 32-bit indices, `__restrict__`,
// fused multiplication and addition, and no bounds checks.

constexpr int tile = 32, tile_rows = 8;

__global__ void saxpy(float a, const float* __restrict__ x, float* __restrict__ y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}

__global__ void matmul(const float* __restrict__ a, const float* __restrict__ b,
                       float* __restrict__ c, int n) {
  __shared__ float a_tile[tile][tile], b_tile[tile][tile];
  const int x = threadIdx.x, y = threadIdx.y;
  const int row = blockIdx.y * tile + y, column = blockIdx.x * tile + x;
  float sum = 0;
  for (int start = 0; start < n; start += tile) {
    a_tile[y][x] = a[row * n + start + x];
    b_tile[y][x] = b[(start + y) * n + column];
    __syncthreads();
    for (int i = 0; i < tile; i++) sum += a_tile[y][i] * b_tile[i][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

__global__ void transpose(const float* __restrict__ from, float* __restrict__ to, int n) {
  __shared__ float staged[tile][tile + 1];
  const int x = threadIdx.x, y = threadIdx.y, left = blockIdx.x * tile, top = blockIdx.y * tile;
  for (int i = 0; i < tile; i += tile_rows) staged[y + i][x] = from[(top + y + i) * n + left + x];
  __syncthreads();
  for (int i = 0; i < tile; i += tile_rows) to[(left + y + i) * n + top + x] = staged[x][y + i];
}

template <bool Greatest> __device__ float over_block(float value) {
  __shared__ float partial[32];
  for (int step = 0; step < 5; step++) {
    const float other = __shfl_xor_sync(~0u, value, 1 << step);
    value = Greatest ? fmaxf(value, other) : value + other;
  }
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = value;
  __syncthreads();
  value = partial[0];
  for (int warp = 1; warp < blockDim.x / 32; warp++)
    value = Greatest ? fmaxf(value, partial[warp]) : value + partial[warp];
  return value;
}

__global__ void softmax(const float* __restrict__ from, float* __restrict__ to, int n) {
  from += blockIdx.x * n;
  to += blockIdx.x * n;
  float greatest = -3.4028235e38f, sum = 0;
  for (int i = threadIdx.x; i < n; i += blockDim.x) greatest = fmaxf(greatest, from[i]);
  greatest = over_block<true>(greatest);
  for (int i = threadIdx.x; i < n; i += blockDim.x) sum += expf(from[i] - greatest);
  const float scale = 1 / over_block<false>(sum);
  for (int i = threadIdx.x; i < n; i += blockDim.x) to[i] = expf(from[i] - greatest) * scale;
}

__global__ void stencil(const float* __restrict__ from, float* __restrict__ to, int n) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x == 0 || y == 0 || x >= n - 1 || y >= n - 1) return;
  const int i = y * n + x;
  to[i] = 0.2f * (from[i] + from[i - 1] + from[i + 1] + from[i - n] + from[i + n]);
}

__global__ void histogram(const float* __restrict__ values, unsigned* __restrict__ counts, int n) {
  __shared__ unsigned own[256];
  own[threadIdx.x] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    atomicAdd(&own[int(values[i] * 256)], 1);
  __syncthreads();
  atomicAdd(&counts[threadIdx.x], own[threadIdx.x]);
}
