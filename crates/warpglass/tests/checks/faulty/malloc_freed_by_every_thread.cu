// expect error api-misuse
// says freed twice
// buffer slot 8
// launch make 1 1 slot
// launch drop 1 32 slot
__global__ void make(void** slot) { *slot = malloc(100); }

__global__ void drop(void** slot) {
  if (FAULTY || threadIdx.x == 0) free(*slot);  // reported
}
