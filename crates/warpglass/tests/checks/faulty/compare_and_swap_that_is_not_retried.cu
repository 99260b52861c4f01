// expect warning data-race
// zeros total 4
// launch count 2 1 total
__global__ void count(int* total) {
  int guess = *total;  // reported
  while (atomicCAS(total, guess, guess + 1) != guess && !FAULTY) guess++;  // reported
}
