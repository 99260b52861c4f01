// expect error deadlock
// zeros locks 4*2
// zeros started 4
// launch transfer 2 1 locks started
__global__ void transfer(int* locks, int* started) {
  int first = FAULTY ? blockIdx.x : 0;
  while (atomicCAS(&locks[first], 0, 1) != 0) {}
  // Makes certain what would otherwise be bad luck.
  atomicAdd(started, 1);
  while (FAULTY && *(volatile int*)started < 2) {}
  while (atomicCAS(&locks[1 - first], 0, 1) != 0) {}  // reported
  atomicExch(&locks[0], 0);
  atomicExch(&locks[1], 0);
}
