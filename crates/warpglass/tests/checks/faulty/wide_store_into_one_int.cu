// expect error out-of-bounds
// says 8-byte write
// says 4 bytes
// zeros one 4
// launch set 1 1 one
__global__ void set(IF_FAULTY(long long, int)* x) {
  *x = 1;  // reported
}
