// The keys and rows of the table's benchmark, and the check of what is found.
using u64 = unsigned long long;

__device__ u64 mix(u64 x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

__device__ float value_of(u64 key, unsigned column, unsigned version) {
  return (key >> 44) + column + version;
}

// Keys number `first` on, all different; or, with a `universe`, drawn by Zipf's law with the
// exponent 1.
__global__ void make_keys(u64* keys, u64 first, u64 universe) {
  const u64 i = blockIdx.x * blockDim.x + threadIdx.x, distinct = mix(first + i);
  keys[i] = universe ? mix(u64(pow(double(universe), (distinct >> 11) * 0x1p-53)) + (1ull << 62))
                     : distinct;
}

__global__ void make_rows(const u64* keys, float* rows, unsigned dimension, unsigned version) {
  const u64 i = blockIdx.x * blockDim.x + threadIdx.x;
  rows[i] = value_of(keys[i / dimension], i % dimension, version);
}

__global__ void check_rows(const u64* keys, const float* rows, const unsigned char* found,
                           unsigned dimension, unsigned version, unsigned* wrong) {
  const u64 i = blockIdx.x * blockDim.x + threadIdx.x;
  if (!found[i / dimension] || rows[i] != value_of(keys[i / dimension], i % dimension, version))
    *wrong = 1;
}
