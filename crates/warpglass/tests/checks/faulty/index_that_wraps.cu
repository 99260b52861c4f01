// expect error out-of-bounds
// says overflow
// buffer matrix 50000*50000
// launch set_row 1 32 matrix 50000 49999
__global__ void set_row(char* matrix, int n, int row) {
  IF_FAULTY(int, long long) width = n;
  matrix[row * width + int(threadIdx.x)] = 1;  // reported
}
