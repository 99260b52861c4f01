// expect error data-race
// zeros locks 4*2
// zeros count 4
// launch increment 2 1 locks count
__global__ void increment(int* locks, int* count) {
  int* lock = &locks[FAULTY ? blockIdx.x : 0];
  while (atomicCAS(lock, 0, 1) != 0) {}
  __threadfence();
  *count += 1;  // reported
  __threadfence();
  atomicExch(lock, 0);
}
