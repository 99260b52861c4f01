#include "expect.h"

struct Shape {
  __device__ virtual int corners() const = 0;
  __device__ virtual ~Shape() {}
};

struct Square : Shape {
  __device__ int corners() const override { return 4; }
};

struct alignas(512) Page {
  char bytes[512];
};

// launch objects 2 40
__global__ void objects(int* memory) {
  Shape* volatile shape = new Square;
  Page* volatile page = new Page;
  int* volatile array = new int[threadIdx.x + 1]();
  EXPECT(shape->corners() == 4 && size_t(page) % 512 == 0 && size_t(array) % 16 == 0 && array[threadIdx.x] == 0);
  delete shape;
  delete page;
  delete[] array;
}

// The heap has 8 MiB.
// launch limits 1 1
__global__ void limits(int* memory) {
  void* volatile pointer = malloc(8 << 20);
  EXPECT(!pointer);
  free(pointer);
  for (int round = 0; round < 4; round++) {
    void *volatile first = malloc(5 << 20), *volatile second = malloc(5 << 20);
    EXPECT(first && !second);
    free(first);
  }
  pointer = malloc(memory[0]);
  EXPECT(pointer);
  free(pointer);
  pointer = __nv_aligned_device_malloc(10, 3);
  EXPECT(!pointer);
}

// NVRTC does not declare `alloca`.
__device__ __forceinline__ int* on_stack(size_t count) {
  int* words;
  asm volatile("alloca.u64 %0, %1, 16; cvta.local.u64 %0, %0;" : "=l"(words) : "l"(4 * count));
  return words;
}

__device__ __noinline__ int sum_of_squares(int count) {
  volatile int* squares = on_stack(count);
  for (int i = 0; i < count; i++) squares[i] = i * i;
  int sum = 0;
  for (int i = 0; i < count; i++) sum += squares[i];
  return sum;
}

// launch on_the_stack 1 8
__global__ void on_the_stack(int* memory) {
  int count = threadIdx.x + 1;
  volatile int* own = on_stack(count);
  own[count - 1] = count;
  // More in all than a stack holds, unless each is given back.
  for (int round = 0; round < 40000; round++) {
    asm volatile("{ .reg .u64 s, p; stacksave.u64 s; alloca.u64 p, 16, 16; st.local.u32 [p], 1; stackrestore.u64 s; }");
  }
  for (int round = 0; round < 3; round++) EXPECT(sum_of_squares(count) == (count - 1) * count * (2 * count - 1) / 6);
  EXPECT(own[count - 1] == count);
}
