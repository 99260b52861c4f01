// expect error use-after-free
// says returned
// buffer out 4
// launch use 1 1 out 3
__device__ __noinline__ int* squares(int* given, int n) {
  int own[4];
  int* volatile result = FAULTY ? own : given;
  for (int i = 0; i <= n; i++) result[i] = i * i;
  return result;
}

__global__ void use(int* out, int n) {
  int given[4];
  *out = squares(given, n)[n];  // reported
}
