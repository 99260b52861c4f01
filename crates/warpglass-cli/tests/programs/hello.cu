extern "C" __global__ void greet(int number) { printf("kernel says %d\n", number); }

extern "C" __global__ void increment(int* counts) { counts[threadIdx.x] += 1; }
