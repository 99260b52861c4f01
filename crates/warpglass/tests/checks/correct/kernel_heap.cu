#include "data.h"

struct Node {
  unsigned value;
  Node* next;
};

// Lists outlast their launch, and other threads change and free them.
// buffer lists 8*256
// launch grow 4 64 lists
// launch add 4 64 lists
// launch drain 2 128 lists
__global__ void grow(Node** lists) {
  Node* head = nullptr;
  for (int i = 0; i < global_index() % 5; i++) head = new Node{mix(global_index() + i), head};
  lists[global_index()] = head;
}

__global__ void add(Node** lists) {
  for (Node* node = lists[global_index() ^ 77]; node; node = node->next) node->value += 1;
}

__global__ void drain(Node** lists) {
  int list = 255 - global_index(), i = list % 5;
  for (Node *node = lists[list], *next; node; node = next) {
    assert(node->value == mix(list + --i) + 1);
    next = node->next;
    delete node;
  }
  assert(i == 0);
}

// launch for_the_block 3 64
__global__ void for_the_block() {
  __shared__ unsigned* values;
  if (threadIdx.x == 0) values = (unsigned*)malloc(4 * blockDim.x);
  __syncthreads();
  values[threadIdx.x] = mix(threadIdx.x);
  __syncthreads();
  assert(values[63 - threadIdx.x] == mix(63 - threadIdx.x));
  __syncthreads();
  if (threadIdx.x == 0) free(values);
}
