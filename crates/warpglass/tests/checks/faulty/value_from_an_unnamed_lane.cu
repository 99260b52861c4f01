// expect error warp-mask
// zeros out 4*32
// launch borrow 1 32 out
__global__ void borrow(int* out) {
  unsigned my_half = threadIdx.x < 16 ? 0x0000ffff : 0xffff0000;
  int other = __shfl_xor_sync(my_half, threadIdx.x, FAULTY ? 16 : 8);  // reported
  if (other % 2) out[threadIdx.x] = 1;
}
