// expect warning data-race
// zeros data 4
// zeros flag 4
// buffer out 4
// launch hand_over 2 1 data flag out
__global__ void hand_over(int* data, int* flag, int* out) {
  if (blockIdx.x == 0) {
    *data = 42;  // reported
    __nv_atomic_store_n(flag, 1, __NV_ATOMIC_RELEASE, __NV_THREAD_SCOPE_DEVICE);
  } else {
    while (!__nv_atomic_load_n(flag, IF_FAULTY(__NV_ATOMIC_RELAXED, __NV_ATOMIC_ACQUIRE), __NV_THREAD_SCOPE_DEVICE)) {}
    *out = *data;  // reported
  }
}
