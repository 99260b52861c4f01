// Thrust's algorithms that move elements down over those that earlier blocks have read.
#include <thrust/device_vector.h>
#include <thrust/sequence.h>
#include <thrust/unique.h>

#include <cstdio>

int main() {
  thrust::device_vector<int> values(20000);
  thrust::sequence(values.begin(), values.end());
  auto same_fifty = [] __host__ __device__(int a, int b) { return a / 50 == b / 50; };
  auto end = thrust::unique(values.begin(), values.end(), same_fifty);
  printf("%d %d\n", int(end - values.begin()), int(values[399]));
}
