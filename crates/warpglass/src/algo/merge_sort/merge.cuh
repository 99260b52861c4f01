// What the kernels of a merge sort share. Merges are cut into equal shares along the "merge path",
// and a tie goes to the left run, so the sort is stable. Every index is bounded by the lengths
// alone: an order that contradicts itself gives a wrong result, but no access out of bounds.
//
// The program gives Key, Value, `has_values` and Order.
#pragma once
#include "program.cuh"

constexpr u32 tile = threads * items;

// Of the first `taken` in the merge of two runs, the least and the most that can be the left's.
template <class I> __device__ I fewest_from_left(I right_length, I taken) {
  return taken - least(taken, right_length);
}
template <class I> __device__ I most_from_left(I left_length, I taken) {
  return least(taken, left_length);
}

// Whether the left's element `i` is among them.
template <class I>
__device__ bool is_taken(const Order& before, const Key* left, const Key* right, I taken, I i) {
  return !before(right[taken - 1 - i], left[i]);
}

// How many of them are the left's.
template <class I>
__device__ I split(const Order& before, const Key* left, I left_length, I right_length, I taken) {
  I low = fewest_from_left(right_length, taken), high = most_from_left(left_length, taken);
  while (low < high) {
    const I middle = low + (high - low) / 2;
    if (is_taken(before, left, left + left_length, taken, middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

// The two neighbouring runs, each `run` long if the array has that much, that hold `position`.
template <class I> struct Pair {
  I first, left_length, right_length;

  // A run is a power of two of `Unit`.
  template <u32 Unit> __device__ static Pair around(u32 unit, u32 units_in_run, I length) {
    const I first = I(unit & ~(2 * units_in_run - 1)) * Unit, run = I(units_in_run) * Unit;
    const I rest = length - least(first, length), left_length = least(run, rest);
    return {first, left_length, least(run, rest - left_length)};
  }
};

// A tile in shared memory, and each thread's `items` neighbours of it in registers.
struct Shared {
  // A thread whose share runs past the last element goes on reading, and holds what is never used.
  Key keys[tile + items];
  Value values[has_values ? tile + items : 1];
};

struct Held {
  Key keys[items];
  Value values[items];

  __device__ void write(Shared& shared) const {
#pragma unroll
    for (u32 k = 0; k < items; k++) {
      shared.keys[threadIdx.x * items + k] = keys[k];
      if (has_values) shared.values[threadIdx.x * items + k] = values[k];
    }
  }

  // Takes the next elements of the merge of a pair in shared memory, after its first `taken`.
  __device__ void merge(const Order& before, const Shared& shared, const Pair<u32>& pair,
                        u32 taken) {
    const u32 from_left =
        split(before, shared.keys + pair.first, pair.left_length, pair.right_length, taken);
    const u32 left_end = pair.first + pair.left_length, right_end = left_end + pair.right_length;
    u32 left = pair.first + from_left, right = left_end + taken - from_left;
    Key left_key = shared.keys[left], right_key = shared.keys[right];
#pragma unroll
    for (u32 k = 0; k < items; k++) {
      const bool takes_right =
          right < right_end && (left >= left_end || before(right_key, left_key));
      const u32 from = takes_right ? right : left;
      keys[k] = takes_right ? right_key : left_key;
      if (has_values) values[k] = shared.values[from];
      const Key next = shared.keys[from + 1];
      if (takes_right) right_key = next, right++;
      else left_key = next, left++;
    }
  }
};

// `to[i] = from(i)` for the first `count` of a tile, with all loads ahead of the first store.
template <class T, class From> __device__ void copy_tile(T* to, u32 count, From from) {
  if (count < tile) {
#pragma unroll 4
    for (u32 i = threadIdx.x; i < count; i += threads) to[i] = from(i);
    return;
  }
  T held[items];
#pragma unroll
  for (u32 k = 0; k < items; k++) held[k] = from(k * threads + threadIdx.x);
#pragma unroll
  for (u32 k = 0; k < items; k++) to[k * threads + threadIdx.x] = held[k];
}

// Writes what the threads hold to this block's tile of the output, by way of shared memory.
__device__ inline void store_tile(const Held& held, Shared& shared, u32 count, void* keys,
                                  void* values) {
  const u64 first = u64(blockIdx.x) * tile;
  __syncthreads();
  if (threadIdx.x * items < count) held.write(shared);
  __syncthreads();
  copy_tile(static_cast<Key*>(keys) + first, count, [&](u32 i) { return shared.keys[i]; });
  if (has_values)
    copy_tile(static_cast<Value*>(values) + first, count, [&](u32 i) { return shared.values[i]; });
}
