// Setting a bit field reads the word around it, which nothing has written yet.
#include "data.h"

struct Flags {
  unsigned kind : 3;
  unsigned count : 9;
  unsigned is_last : 1;
};

// buffer flags 4*128
// buffer moved 4*128
// launch make 2 64 flags
// launch reverse 2 64 flags moved
// launch check 2 64 moved
// download moved
__global__ void make(Flags* flags) {
  int i = global_index();
  flags[i].kind = i % 8;
  flags[i].count = 3 * i;
  flags[i].is_last = i == 127;
}

__global__ void reverse(const Flags* in, Flags* out) {
  __shared__ Flags staged[64];
  staged[threadIdx.x] = in[global_index()];
  __syncthreads();
  out[global_index()] = staged[63 - threadIdx.x];
}

__global__ void check(const Flags* flags) {
  int i = global_index() ^ 63;
  Flags mine = flags[global_index()];
  assert(mine.kind == i % 8 && mine.count == 3 * i && mine.is_last == (i == 127));
}
