// expect error uninitialized
// buffer data 4*32
// buffer moved 4*32
// zeros out 4*32
// launch prepare 1 32 data
// launch move 1 32 data moved
// launch decide 1 32 moved out
__global__ void prepare(int* data) {
  if (!FAULTY || threadIdx.x != 3) data[threadIdx.x] = 1;
}

__global__ void move(const int* data, int* moved) {
  __shared__ int staged[32];
  staged[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  moved[threadIdx.x] = __shfl_xor_sync(~0u, staged[31 - threadIdx.x], 1);
}

__global__ void decide(const int* moved, int* out) {
  if (moved[threadIdx.x] == 1) out[threadIdx.x] = 1;  // reported
}
