// expect warning data-race
// zeros lock 4
// zeros count 4
// launch increment 3 1 lock count
__global__ void increment(int* lock, int* count) {
  while (atomicCAS(lock, 0, 1) != 0) {}
  if (!FAULTY) __threadfence();
  *count += 1;  // reported
  if (!FAULTY) __threadfence();
  atomicExch(lock, 0);
}
