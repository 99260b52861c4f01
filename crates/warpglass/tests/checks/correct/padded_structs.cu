// Padding and unused members are never written, yet they are copied everywhere, the host included.
#include "data.h"

struct alignas(16) Record {
  char tag;
  double weight;
  short count;
  bool has_extra;
  int extra;
};

__device__ __noinline__ void describe(Record* record, int i) {
  record->tag = i;
  record->weight = i * 0.25;
  record->count = 3 * i;
  record->has_extra = i % 3 == 0;
  if (record->has_extra) record->extra = -i;
}

__device__ __noinline__ Record doubled(Record record) {
  record.weight *= 2;
  return record;
}

// buffer records 32*192
// buffer moved 32*192
// launch make 2 96 records
// launch reverse 2 96 records moved
// launch check 2 96 moved
// download records moved
__global__ void make(Record* records) {
  Record record;
  describe(&record, global_index());
  records[global_index()] = record;
}

__global__ void reverse(const Record* in, Record* out) {
  __shared__ Record staged[96];
  // As words, by threads that know nothing of the members.
  const int* words = (const int*)(in + 96 * blockIdx.x);
  for (int i = threadIdx.x; i < sizeof staged / 4; i += 96) ((int*)staged)[i] = words[i];
  __syncthreads();
  out[global_index()] = doubled(staged[95 - threadIdx.x]);
}

__global__ void check(const Record* records) {
  int i = 96 * blockIdx.x + 95 - threadIdx.x;
  Record record = records[global_index()];
  assert(record.tag == char(i) && record.weight == i * 0.5 && record.count == 3 * i);
  assert(record.has_extra ? record.extra == -i : i % 3 != 0);
}

// The padding shares a register with the members, through a shuffle too.
struct alignas(4) Small {
  char low;
  short high;
};

// buffer smalls 4*64
// launch make_smalls 1 64 smalls
// launch swap_smalls 1 64 smalls
// download smalls
__global__ void make_smalls(Small* smalls) {
  smalls[threadIdx.x].low = threadIdx.x;
  smalls[threadIdx.x].high = -threadIdx.x;
}

__global__ void swap_smalls(Small* smalls) {
  int word, other = threadIdx.x ^ 1;
  memcpy(&word, smalls + threadIdx.x, 4);
  word = __shfl_xor_sync(~0u, word, 1);
  Small small;
  memcpy(&small, &word, 4);
  assert(small.low == other && small.high == -other);
  smalls[threadIdx.x] = small;
}

// A vector load whose last element was never written, and is not used.
// buffer points 16*64
// launch make_points 1 64 points
// launch use_points 1 64 points
// download points
__global__ void make_points(float* points) {
  for (int axis = 0; axis < 3; axis++) points[4 * threadIdx.x + axis] = threadIdx.x + axis;
}

__global__ void use_points(float4* points) {
  float4 point = points[threadIdx.x];
  assert(point.x + point.y + point.z == 3 * threadIdx.x + 3);
  points[threadIdx.x] = {point.z, point.y, point.x, point.w};
}
