// expect error data-race
// zeros in 4*2
// buffer out 4
// launch stage 1 1 in out
__global__ void stage(const int* in, int* out) {
  __shared__ int staged[2];
  for (int i = 0; i < 2; i++) {
    unsigned to = __cvta_generic_to_shared(staged + i);
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(to), "l"(in + i) : "memory");  // reported
    asm volatile("cp.async.commit_group;" ::: "memory");
  }
  asm volatile("cp.async.wait_group 1;" ::: "memory");
  *out = staged[FAULTY ? 1 : 0];  // reported
}
