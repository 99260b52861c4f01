// Loops around compare-and-swap, whose first guess is an ordinary load.
#include "data.h"

// zeros total 8
// zeros most 4
// launch update 3 64 total most
// launch check 1 1 total most 192
__global__ void update(unsigned long long* total, int* most) {
  unsigned long long old = *total, guess;
  do {
    guess = old;
    old = atomicCAS(total, guess, __double_as_longlong(__longlong_as_double(guess) + 0.5));
  } while (old != guess);

  float own = global_index();
  int seen = *most, before = atomicCAS(most, seen, max(seen, __float_as_int(own)));
  while (before != seen) {
    seen = before;
    before = atomicCAS(most, seen, max(seen, __float_as_int(own)));
  }
}

__global__ void check(const double* total, const float* most, int n) { assert(2 * *total == n && *most == n - 1); }
