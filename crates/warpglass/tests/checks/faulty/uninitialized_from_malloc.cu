// expect error uninitialized
// buffer slot 8
// buffer out 4
// launch make 1 1 slot
// launch sum 1 1 slot out
// download out
__global__ void make(int** slot) { *slot = IF_FAULTY(new int[2], new int[2]()); }

__global__ void sum(int** slot, int* out) { *out = (*slot)[0] + (*slot)[1]; }  // reported
