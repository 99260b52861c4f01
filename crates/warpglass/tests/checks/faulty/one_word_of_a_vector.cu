// expect error data-race
// zeros words 4*129
// buffer out 4
// launch fill 2 32 words out
__global__ void fill(int* words, int* out) {
  if (blockIdx.x == 0) ((int4*)words)[threadIdx.x] = {1, 2, 3, 4};  // reported
  else if (threadIdx.x == 0) *out = words[FAULTY ? 127 : 128];  // reported
}
