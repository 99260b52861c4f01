// Kernels that pass data through shared memory, at sizes that leave partial tiles.
#include "data.h"

// buffer a 4*40*40
// buffer product 4*40*40
// launch fill 2 128 a 1600
// launch square 3,3 16,16 a product 40
// launch check_square 40 40 a product
__global__ void square(const unsigned* a, unsigned* product, int n) {
  __shared__ unsigned left[16][16], right[16][16];
  int x = threadIdx.x, y = threadIdx.y, column = 16 * blockIdx.x + x, row = 16 * blockIdx.y + y;
  unsigned sum = 0;
  for (int start = 0; start < n; start += 16) {
    left[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0;
    right[y][x] = start + y < n && column < n ? a[(start + y) * n + column] : 0;
    __syncthreads();
    for (int k = 0; k < 16; k++) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  if (row < n && column < n) product[row * n + column] = sum;
}

__global__ void check_square(const unsigned* a, const unsigned* product) {
  unsigned sum = 0, n = blockDim.x;
  for (int k = 0; k < n; k++) sum += a[blockIdx.x * n + k] * a[k * n + threadIdx.x];
  assert(product[global_index()] == sum);
}

// The tile's spare column and its part beyond the matrix are never written.
// buffer turned 4*40*40
// launch transpose 2,2 32,8 a turned 40
// launch check_transpose 40 40 turned
__global__ void transpose(const unsigned* in, unsigned* out, int n) {
  __shared__ unsigned tile[32][33];
  int x = threadIdx.x, left = 32 * blockIdx.x, top = 32 * blockIdx.y;
  for (int y = threadIdx.y; y < 32; y += 8)
    if (top + y < n && left + x < n) tile[y][x] = in[(top + y) * n + left + x];
  __syncthreads();
  for (int y = threadIdx.y; y < 32; y += 8)
    if (left + y < n && top + x < n) out[(left + y) * n + top + x] = tile[x][y];
}

__global__ void check_transpose(const unsigned* turned) {
  assert(turned[global_index()] == mix(threadIdx.x * blockDim.x + blockIdx.x));
}

// Five points with a halo, whose corners are never written.
// buffer blurred 4*38*38
// launch stencil 3,3 16,16 a blurred 40
// launch check_stencil 38 38 blurred
__global__ void stencil(const unsigned* in, unsigned* out, int n) {
  __shared__ unsigned tile[18][18];
  int x = threadIdx.x + 1, y = threadIdx.y + 1, column = 16 * blockIdx.x + x, row = 16 * blockIdx.y + y;
  auto load = [&](int dy, int dx) {
    if (row + dy < n && column + dx < n) tile[y + dy][x + dx] = in[(row + dy) * n + column + dx];
  };
  load(0, 0);
  if (x == 1 || x == 16) load(0, x == 1 ? -1 : 1);
  if (y == 1 || y == 16) load(y == 1 ? -1 : 1, 0);
  __syncthreads();
  unsigned sum = tile[y][x] + tile[y][x - 1] + tile[y][x + 1] + tile[y - 1][x] + tile[y + 1][x];
  if (row < n - 1 && column < n - 1) out[(row - 1) * (n - 2) + column - 1] = sum;
}

__global__ void check_stencil(const unsigned* blurred) {
  int at = 40 * (blockIdx.x + 1) + threadIdx.x + 1;
  assert(blurred[global_index()] == mix(at - 40) + sum_of(at - 1, at + 2) + mix(at + 40));
}

// Steps in time between two buffers, with one barrier a step. It makes a row of Pascal's triangle.
// launch diffuse 2 64 20
__global__ void diffuse(int steps) {
  __shared__ int rows[2][64];
  int t = threadIdx.x, value = t == 25;
  for (int step = 0; step < steps; step++) {
    rows[step % 2][t] = value;
    __syncthreads();
    value += rows[step % 2][(t + 63) % 64];
  }
  int binomial = t >= 25 && t <= 25 + steps;
  for (int k = 1; k <= t - 25; k++) binomial = binomial * (steps + 1 - k) / k;
  assert(value == binomial);
}

// launch histogram 3 96 a 1600
// download product turned blurred
__global__ void histogram(const unsigned* in, int n) {
  __shared__ int bins[16];
  if (threadIdx.x < 16) bins[threadIdx.x] = 0;
  __syncthreads();
  for (int i = threadIdx.x; i < n; i += blockDim.x) atomicAdd(&bins[in[i] % 16], 1);
  __syncthreads();
  if (threadIdx.x >= 16) return;
  int count = 0;
  for (int i = 0; i < n; i++) count += mix(i) % 16 == threadIdx.x;
  assert(bins[threadIdx.x] == count);
}
