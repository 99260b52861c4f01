// expect error data-race
// buffer out 4*64
// launch exchange 1 64 out
__device__ void put(int* to, int at) {
  to[at] = at;  // reported
}

__device__ void publish(int* board) {
  put(board, threadIdx.x);  // reported
}

__device__ int peek(const int* board) {
  return board[63 - threadIdx.x];  // reported
}

__global__ void exchange(int* out) {
  __shared__ int board[64];
  publish(board);  // reported
  if (!FAULTY) __syncthreads();
  out[threadIdx.x] = peek(board);  // reported
}
