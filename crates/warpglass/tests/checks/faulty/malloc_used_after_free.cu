// expect error use-after-free
// buffer slot 8
// launch make 1 1 slot
// launch count 1 1 slot 3
__global__ void make(int** slot) { *slot = new int(0); }

__global__ void count(int** slot, int n) {
  volatile int* counter = *slot;
#pragma unroll 1
  for (int i = 0; i < n; i++) {
    *counter = i;  // reported
    if (i == (FAULTY ? 1 : n - 1)) delete counter;  // reported
  }
}
