// expect error warp-mask
// says anes 5 to 31
// buffer out 4*32
// launch broadcast 1 32 out
__global__ void broadcast(int* out) {
  out[threadIdx.x] = __shfl_sync(FAULTY ? 31 : ~0u, threadIdx.x, 0);  // reported
}
