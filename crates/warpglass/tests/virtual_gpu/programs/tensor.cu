#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "expect.h"

__device__ int left(int row, int k) { return (row * 3 + k) % 7 - 3; }
__device__ int right(int k, int column) { return (k + column * 5) % 9 - 4; }

// launch product 1 32
__global__ void product(int*) {
  __shared__ __align__(16) __half a[16][16], b[16][8];
  int lane = threadIdx.x;
  for (int i = lane; i < 256; i += 32) a[i / 16][i % 16] = left(i / 16, i % 16);
  for (int i = lane; i < 128; i += 32) b[i / 8][i % 8] = right(i / 8, i % 8);
  __syncwarp();
  unsigned x[4], y[2], row_a = __cvta_generic_to_shared(&a[lane % 16][lane / 16 * 8]);
  // The upper lanes' addresses are not used, so they may be anything.
  unsigned row_b = __cvta_generic_to_shared(b) + 16 * lane;
  float d[4] = {0.5f, 0.5f, 0.5f, 0.5f};
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3]) : "r"(row_a) : "memory");
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
               : "=r"(y[0]), "=r"(y[1]) : "r"(row_b) : "memory");
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[0]), "r"(y[1]));
  for (int i = 0; i < 4; i++) {
    int sum = 0;
    for (int k = 0; k < 16; k++) sum += left(lane / 4 + i / 2 * 8, k) * right(k, lane % 4 * 2 + i % 2);
    EXPECT(d[i] == sum + 0.5f);
  }
}

// launch halves 1 64
__global__ void halves(int* memory) {
  float t = threadIdx.x;
  __half2 h = __hfma2(__floats2half2_rn(t, -t), __float2half2_rn(2), __float2half2_rn(1));
  EXPECT(__low2float(h) == 2 * t + 1 && __high2float(h) == 1 - 2 * t);
  EXPECT(float(hsqrt(__half(16)) + __half(t) / __half(4)) == 4 + t / 4);
  EXPECT(float(__hmax(__nv_bfloat16(t) * __nv_bfloat16(2), __nv_bfloat16(50))) == fmaxf(2 * t, 50));
  atomicAdd((__half*)memory + 1, __half(0.5f));
  atomicAdd((__nv_bfloat162*)memory + 1, __floats2bfloat162_rn(1, -2));
  __syncthreads();
  EXPECT(float(((__half*)memory)[1]) == 32 && __high2float(((__nv_bfloat162*)memory)[1]) == -128);
}
