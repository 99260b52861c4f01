// expect error out-of-bounds
// says 40 bytes
// zeros before 4*10
// zeros ten 4*10
// zeros after 4*10
// launch set 1 1 ten
__global__ void set(float* x) {
  x[FAULTY ? 10 : 9] = 1;  // reported
}
