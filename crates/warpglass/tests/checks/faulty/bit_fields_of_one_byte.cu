// expect error data-race
// zeros flags 2
// launch set 2 1 flags
struct Flags {
  unsigned char first : 4;
  IF_FAULTY(, unsigned char : 0;)
  unsigned char second : 4;
};

__device__ __noinline__ void set_second(Flags* flags) {
  flags->second = 2;  // reported
}

__global__ void set(Flags* flags) {
  if (blockIdx.x == 0) flags->first = 1;  // reported
  else set_second(flags);
}
