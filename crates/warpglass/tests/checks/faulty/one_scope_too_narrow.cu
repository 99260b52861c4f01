// expect error data-race
// zeros total 4
// launch count 2 1 total
__global__ void count(int* total) {
  if (blockIdx.x == 0) atomicAdd(total, 1);  // reported
  else IF_FAULTY(atomicMax_block, atomicMax_system)(total, 5);  // reported
}
