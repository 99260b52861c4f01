// expect error data-race
// buffer winner 4
// launch claim 3 1 winner
__global__ void claim(int* winner) {
  *winner = FAULTY ? blockIdx.x : 7;  // reported
}
