// expect error uninitialized
// zeros table 4*4
// buffer out 4*32
#define STAGE()                                                       \
  __shared__ int staged[33];                                          \
  staged[threadIdx.x] = threadIdx.x;                                  \
  if (!FAULTY && threadIdx.x == 0) staged[32] = 32;                   \
  __syncthreads()

// launch as_address 1 32 table out
__global__ void as_address(const int* table, int* out) {
  STAGE();
  int at = staged[threadIdx.x + 1];  // reported
  out[threadIdx.x] = table[at & 3];  // reported
}

// launch as_condition 1 32 out
__global__ void as_condition(int* out) {
  STAGE();
  int value = staged[threadIdx.x + 1];  // reported
  if (value > 5) out[threadIdx.x] = 1;  // reported
}

// launch in_an_atomic 1 32 table
__global__ void in_an_atomic(int* total) {
  STAGE();
  int value = staged[threadIdx.x + 1];  // reported
  atomicAdd(total, value);  // reported
}

// launch for_the_host 1 32 out
// download out
__global__ void for_the_host(int* out) {
  STAGE();
  int value = staged[threadIdx.x + 1];  // reported
  out[threadIdx.x] = 3 * value + 1;
}
