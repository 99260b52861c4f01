// Values that were never written are read, and thrown away before they can matter.
#include "data.h"

// buffer half 4*64
// buffer out 4*64
// launch fill 1 32 half 32
// launch selected 1 64 half out 32
// download half out
__global__ void selected(const volatile unsigned* half, unsigned* out, int n) {
  unsigned value = 3 * half[threadIdx.x];
  out[threadIdx.x] = threadIdx.x < n ? value : 0;
  assert(out[threadIdx.x] == (threadIdx.x < 32 ? 3 * mix(threadIdx.x) : 0));
}

// The first condition decides, though the compiler evaluates both.
// zeros count 4
// launch guarded 1 64 half count 32
// launch check_count 1 1 count
__global__ void guarded(const volatile unsigned* half, int* count, int n) {
  unsigned value = half[threadIdx.x];
  if (threadIdx.x < n && value == mix(threadIdx.x)) atomicAdd(count, 1);
}

__global__ void check_count(const int* count) { assert(*count == 32); }

// The last word of a string is read whole, and the bytes beyond its end are masked or shifted off.
// buffer text 8
// launch spell 1 6 text
// launch last_word 1 1 text 2
__global__ void spell(char* text) { text[threadIdx.x] = 'a' + threadIdx.x; }

__global__ void last_word(const unsigned* words, int bytes) {
  assert((words[1] & ((1u << 8 * bytes) - 1)) == 0x6665);
  assert(words[1] << (32 - 8 * bytes) == 0x66650000);
  assert(__byte_perm(words[1], 0, 0x4401) == 0x6566);
}

// Garbage is computed and stored, but written over before the host sees it.
// buffer scratch 4*64
// launch square 1 64 half scratch
// launch fill 1 64 scratch 64
// download scratch
__global__ void square(const unsigned* in, unsigned* out) {
  out[threadIdx.x] = in[threadIdx.x] * in[threadIdx.x];
}

// An exchange whose result is dropped is only a write.
// buffer fresh 4*8
// launch exchange 1 8 fresh
// download fresh
__global__ void exchange(int* fresh) {
  atomicExch(&fresh[threadIdx.x], threadIdx.x);
  assert(atomicAdd(&fresh[threadIdx.x], 1) == threadIdx.x);
}

// A stack in local memory, of which only the used part is ever written.
// launch walk 1 32
__global__ void walk() {
  int stack[16], depth = 0, leaves = 0;
  stack[depth++] = threadIdx.x % 8;
  while (depth > 0) {
    int height = stack[--depth];
    if (height == 0) leaves++;
    else stack[depth++] = height - 1, stack[depth++] = height - 1;
  }
  assert(leaves == 1 << threadIdx.x % 8);
}

// Variables get their values on only some paths, and are used on no others.
// buffer whole 4*64
// launch fill 1 64 whole 64
// launch some_paths 1 64 whole 7
__global__ void some_paths(const unsigned* in, int n) {
  unsigned previous, steps = 0, first;
  for (int i = 0; i < n; i++) {
    if (i > 0 && in[i] != previous) steps += in[i] - previous;
    previous = in[i];
  }
  if (threadIdx.x % 32 == 0) first = in[threadIdx.x];
  assert(__shfl_sync(~0u, first, 0) == mix(threadIdx.x & 32) && steps == mix(n - 1) - mix(0));
}
