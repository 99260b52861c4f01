// expect error warp-mask
// launch meet 1 32
__global__ void meet() {
  if (FAULTY || threadIdx.x < 16) __syncwarp(0xffff);  // reported
}
