// expect error uninitialized
// zeros table 4*4
// buffer out 4
#define PREPARE() \
  int mine[16];   \
  for (int i = 0; i < (FAULTY ? last : last + 1); i++) mine[i] = i

// launch as_address 1 1 table out 9
__global__ void as_address(const int* table, int* out, int last) {
  PREPARE();
  int at = mine[last];  // reported
  *out = table[at & 3];  // reported
}

// launch as_condition 1 1 out 9
__global__ void as_condition(int* out, int last) {
  PREPARE();
  int value = mine[last];  // reported
  if (value > 5) *out = 1;  // reported
}

// launch in_an_atomic 1 1 table 9
__global__ void in_an_atomic(int* total, int last) {
  PREPARE();
  int value = mine[last];  // reported
  atomicAdd(total, value);  // reported
}

// launch for_the_host 1 1 out 9
// download out
__global__ void for_the_host(int* out, int last) {
  PREPARE();
  int value = mine[last];  // reported
  *out = 3 * value + 1;
}
