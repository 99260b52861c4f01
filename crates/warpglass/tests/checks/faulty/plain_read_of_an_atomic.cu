// expect warning data-race
// zeros total 4
// buffer seen 4
// launch count 2 1 total seen
__global__ void count(int* total, int* seen) {
  if (blockIdx.x == 0) atomicAdd(total, 1);  // reported
  else *seen = FAULTY ? *total : atomicAdd(total, 0);  // reported
}
