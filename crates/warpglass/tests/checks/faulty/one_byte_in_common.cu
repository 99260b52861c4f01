// expect error data-race
// zeros bytes 8
// launch pack 2 1 bytes
__global__ void pack(unsigned char* bytes) {
  if (blockIdx.x == 0) *(unsigned short*)(bytes + 4) = 0x0102;  // reported
  else bytes[FAULTY ? 5 : 6] = 9;  // reported
}
