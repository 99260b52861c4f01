// expect error out-of-bounds
// says made by a kernel at malloc_one_short.cu:6
// buffer arrays 8*40
// launch make 1 40 arrays 10
// launch fill 1 40 arrays 10
__global__ void make(int** arrays, int n) { arrays[threadIdx.x] = new int[FAULTY ? n : n + 1]; }

__global__ void fill(int** arrays, int n) {
  for (int i = 0; i <= n; i++) arrays[threadIdx.x][i] = i;  // reported
}
