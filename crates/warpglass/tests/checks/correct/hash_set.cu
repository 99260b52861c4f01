#include "data.h"

constexpr int capacity = 512, distinct = 300;

// Open addressing, where 0 is empty. A probe looks before it swaps.
__device__ bool insert(unsigned* slots, unsigned key) {
  for (int at = mix(key) % capacity;; at = (at + 1) % capacity) {
    unsigned found = *(volatile unsigned*)(slots + at);
    if (found == 0) found = atomicCAS(slots + at, 0, key);
    if (found == 0 || found == key) return found == 0;
  }
}

__device__ bool contains(const volatile unsigned* slots, unsigned key) {
  for (int at = mix(key) % capacity;; at = (at + 1) % capacity) {
    unsigned found = slots[at];
    if (found == 0 || found == key) return found == key;
  }
}

// Several threads bring each key, and look keys up while others are still inserting.
// zeros slots 4*512
// zeros size 4
// launch open_addressing 8 128 slots size
// launch check_size 1 1 size
__global__ void open_addressing(unsigned* slots, int* size) {
  unsigned key = 1 + global_index() % distinct;
  if (insert(slots, key)) atomicAdd(size, 1);
  assert(contains(slots, key) && !contains(slots, key + distinct));
}

__global__ void check_size(const int* size) { assert(*size == distinct); }

struct Node {
  unsigned key;
  int next;
};

// Chaining, where node 0 ends a list. A node is plain memory, published by swapping the head.
// zeros heads 4*16
// buffer nodes 8*769
// zeros linked 4
// launch chaining 6 128 heads nodes linked
// launch check_size 1 1 linked
// download slots heads nodes
__global__ void chaining(int* heads, Node* nodes, int* size) {
  int mine = 1 + global_index();
  unsigned key = mix(mine % distinct);
  int* head = heads + key % 16;
  for (int first = atomicAdd(head, 0);;) {
    __threadfence();
    for (int at = first; at != 0; at = nodes[at].next)
      if (nodes[at].key == key) return;
    nodes[mine] = {key, first};
    __threadfence();
    int found = atomicCAS(head, first, mine);
    if (found == first) break;
    first = found;
  }
  atomicAdd(size, 1);
}
