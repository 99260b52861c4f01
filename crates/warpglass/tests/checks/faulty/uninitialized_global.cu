// expect error uninitialized
// buffer data 4*33
// zeros table 4*4
// buffer out 4
// launch prepare 1 33 data
__global__ void prepare(int* data) {
  if (!FAULTY || threadIdx.x < 32) data[threadIdx.x] = threadIdx.x;
}

// launch as_address 1 1 data table out
__global__ void as_address(const int* data, const int* table, int* out) {
  int at = data[32];  // reported
  *out = table[at & 3];  // reported
}

// launch as_condition 1 1 data out
__global__ void as_condition(const int* data, int* out) {
  int value = data[32];  // reported
  if (value > 5) *out = 1;  // reported
}

// launch in_an_atomic 1 1 data table
__global__ void in_an_atomic(const int* data, int* total) {
  int value = data[32];  // reported
  atomicAdd(total, value);  // reported
}

// launch for_the_host 1 1 data out
// download out
__global__ void for_the_host(const int* data, int* out) {
  int value = data[32];  // reported
  *out = 3 * value + 1;
}
