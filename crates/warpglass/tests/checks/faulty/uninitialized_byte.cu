// expect error uninitialized
// buffer word 4
// zeros out 4
// launch prepare 1 4 word
// launch decide 1 1 word out
__global__ void prepare(char* bytes) {
  if (!FAULTY || threadIdx.x != 2) bytes[threadIdx.x] = 1;
}

__global__ void decide(const int* word, int* out) {
  int value = *word;  // reported
  if (value > 0x01010000) *out = 1;  // reported
}
