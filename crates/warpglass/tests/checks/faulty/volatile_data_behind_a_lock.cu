// expect warning data-race
// says a fence is missing
// zeros lock 4
// zeros owner 4
// launch claim 2 1 lock owner
__global__ void claim(int* lock, volatile int* owner) {
  while (atomicCAS(lock, 0, 1) != 0) {}
  __threadfence();
  *owner = 1 + blockIdx.x;  // reported
  if (!FAULTY) __threadfence();
  atomicExch(lock, 0);
}
