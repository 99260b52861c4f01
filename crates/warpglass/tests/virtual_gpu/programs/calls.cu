#include "expect.h"

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

__device__ __noinline__ bool is_odd(unsigned n);
__device__ __noinline__ bool is_even(unsigned n) { return n == 0 || is_odd(n - 1); }
__device__ __noinline__ bool is_odd(unsigned n) { return n != 0 && is_even(n - 1); }

// Each level keeps a local array alive, and hands its address down.
__device__ __noinline__ int chain(int depth, const int* outer) {
  int mine[3] = {depth, outer[depth % 3], 1};
  return depth == 0 ? mine[1] : chain(depth - 1, mine) + mine[depth % 3 == 0 ? 0 : 2];
}

// launch recursion 2 45
__global__ void recursion(int*) {
  int n = threadIdx.x % 7, a = 0, b = 1;
  for (int i = 0; i < n; i++) b += a, a = b - a;
  EXPECT(fibonacci(n) == a);
  EXPECT(is_even(n) == (n % 2 == 0));
  int start[3] = {5, 6, 7}, expected[] = {5, 2, 3, 6, 7, 8, 14};
  EXPECT(chain(n, start) == expected[n]);
}

struct Mixed { char c; short s; double d; unsigned char tail[5]; };

__device__ __noinline__ Mixed change(Mixed m, signed char by, int at) {
  m.c += by, m.s -= by, m.d *= by, m.tail[at] += 1;
  return m;
}

// launch structs 1 33
__global__ void structs(int*) {
  int t = threadIdx.x;
  Mixed before = {char(t), short(-300), 0.5, {1, 2, 3, 4, 255}}, after = change(before, -2, t % 5);
  EXPECT(after.c == char(t - 2) && after.s == -298 && after.d == -1.0);
  for (int i = 0; i < 5; i++) EXPECT(after.tail[i] == (unsigned char)(before.tail[i] + (i == t % 5)));
}

__device__ int twice(int x) { return 2 * x; }
__device__ int negated(int x) { return -x; }
__device__ int squared(int x) { return x * x; }
__device__ int (*table[3])(int) = {twice, negated, squared};

struct Shape { __device__ virtual int area() const = 0; };
struct Square : Shape { int side; __device__ int area() const override { return side * side; } };
struct Strip : Shape { int length; __device__ int area() const override { return length; } };

// launch pointers 1 64
__global__ void pointers(int*) {
  int t = threadIdx.x;
  EXPECT(table[t % 3](t) == (t % 3 == 0 ? 2 * t : t % 3 == 1 ? -t : t * t));
  Square square; square.side = t;
  Strip strip; strip.length = t;
  const Shape* volatile shape = t & 1 ? (Shape*)&square : &strip;
  EXPECT(shape->area() == (t & 1 ? t * t : t));
}

__constant__ int constants[4] = {10, 11, 12, 13};
__device__ int globals[4] = {20, 21, 22, 23};
__device__ const int* to_constant = &constants[1];
__device__ __noinline__ int fetch(const int* any, int i) { return any[i]; }

// One load whose lanes are in four different spaces.
// launch spaces 1 32
__global__ void spaces(int*) {
  __shared__ int shared[4];
  extern __shared__ int dynamic[];
  int t = threadIdx.x, local[4] = {40, 41, 42, 43};
  if (t < 4) shared[t] = 30 + t, dynamic[1020 + t] = 50 + t;
  __syncthreads();
  const int* all[] = {constants, globals, shared, local, dynamic + 1020};
  EXPECT(fetch(all[t % 5], t / 8) == 10 * (t % 5 + 1) + t / 8);
  EXPECT(*to_constant == 11 && __isConstant(to_constant) && __isShared(all[t % 5]) == (t % 5 == 2 || t % 5 == 4));
}
