// Each peer gets the fastest spelling that was found for it. With `int` indices PoCL 3.1 is three
// to four times slower. Unrolling matmul's inner loop helps Oclgrind, and slows PoCL fourfold.

kernel void saxpy(global const float* x, global float* y, int n) {
  int i = get_global_id(0);
  if (i < n) y[i] = 3.0f * x[i] + y[i];
}

kernel void matmul(global const float* a, global const float* b, global float* c, int n) {
  local float a_tile[16][16], b_tile[16][16];
  size_t x = get_local_id(0), y = get_local_id(1);
  size_t column = get_group_id(0) * 16 + x, row = get_group_id(1) * 16 + y;
  float sum = 0;
  for (int start = 0; start < n; start += 16) {
    a_tile[y][x] = a[row * n + start + x];
    b_tile[y][x] = b[(start + y) * n + column];
    barrier(CLK_LOCAL_MEM_FENCE);
#ifdef UNROLL_PRODUCTS
#pragma unroll
#endif
    for (int k = 0; k < 16; k++) sum += a_tile[y][k] * b_tile[k][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[row * n + column] = sum;
}

kernel void reduction(global const float* x, global float* sums, int n) {
  local float partial[256];
  size_t t = get_local_id(0), i = get_group_id(0) * 256 + t;
  partial[t] = i < n ? x[i] : 0;
  barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
  for (int width = 128; width > 0; width /= 2) {
    if (t < width) partial[t] += partial[t + width];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (t == 0) sums[get_group_id(0)] = partial[0];
}
