// Threads share words and cache lines, but never a byte.
#include "data.h"

// Neighbouring bytes belong to different blocks.
// buffer bytes 1001
// buffer halves 2*1001
// launch interleave 7 64 bytes halves 1001
// launch check 2 128 bytes halves 1001
// download bytes halves
__global__ void interleave(unsigned char* bytes, unsigned short* halves, int n) {
  for (int i = threadIdx.x * gridDim.x + blockIdx.x; i < n; i += gridDim.x * blockDim.x) {
    bytes[i] = mix(i);
    halves[n - 1 - i] = mix(n - 1 - i);
  }
}

__global__ void check(const unsigned char* bytes, const unsigned short* halves, int n) {
  FOR_EACH(i, n) assert(bytes[i] == (mix(i) & 0xff) && halves[i] == (mix(i) & 0xffff));
}

// Words are written whole, then a byte from each of four warps, then read whole.
// launch bytes_of_shared_words 2 128
__global__ void bytes_of_shared_words() {
  __shared__ unsigned words[32];
  int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  if (warp == 3) words[lane] = 0x01010101 * lane;
  __syncthreads();
  ((volatile unsigned char*)words)[4 * lane + warp] += warp + 1;
  __syncthreads();
  assert(words[lane] == 0x01010101 * lane + 0x04030201);
}

struct Mixed {
  unsigned char read, written;
  unsigned short half;
  unsigned counter;
};

// One member is read, two are written and one is updated atomically, each by a different block.
// zeros mixed 8*48
// launch members 5 48 mixed
// launch check_members 1 48 mixed
__global__ void members(Mixed* all) {
  Mixed& mixed = all[threadIdx.x];
  if (blockIdx.x == 0) assert(mixed.read == 0);
  if (blockIdx.x == 1) mixed.written = threadIdx.x;
  if (blockIdx.x == 2) mixed.half = 1000 + threadIdx.x;
  if (blockIdx.x >= 3) atomicAdd(&mixed.counter, blockIdx.x);
}

__global__ void check_members(const Mixed* all) {
  Mixed mixed = all[threadIdx.x];
  assert(mixed.written == threadIdx.x && mixed.half == 1000 + threadIdx.x && mixed.counter == 7);
}
