// expect error deadlock
// launch crossed 1 64
__global__ void crossed() {
  if (threadIdx.x < 32) {
    asm volatile("bar.sync 1, 64;");  // reported
    asm volatile("bar.arrive 2, 64;");
  } else {
    if (!FAULTY) asm volatile("bar.arrive 1, 64;");
    asm volatile("bar.sync 2, 64;");  // reported
  }
}
