// Downloads of buffers that are partly written. A line that must get a warning has the elements that it names.
// With an argument, it says instead whether each kind of fresh memory reads as garbage.
#include <cstdio>
#include <cstring>
#include <vector>

#define EACH(i, n) for (int i = blockIdx.x * blockDim.x + threadIdx.x, once = i < n; once; once = 0)
#define DOWNLOAD(buffer) cudaMemcpy(host.data(), buffer.p, buffer.bytes, cudaMemcpyDeviceToHost)

template <class T>
struct Fresh {
  T* p;
  size_t bytes;
  Fresh(size_t count) : bytes(count * sizeof(T)) { cudaMalloc(&p, bytes); }
  operator T*() { return p; }
};

struct Padded {
  char tag;
  double value;
  int count;
};
struct Name {
  char text[12];
  int number;
};

std::vector<unsigned char> host(1 << 20);

template <class T>
__global__ void iota(T* out, int n) { EACH(i, n) out[i] = i; }
__global__ void by_fours(float4* out, int n) { EACH(i, n / 4) out[i] = make_float4(i, i, i, i); }
__global__ void scrambled(int* out, int n) { EACH(i, n) out[i] = i * i % 11 - 3; }
__global__ void copy(const int* in, int* out, int n) { EACH(i, n) out[i] = in[i]; }
__global__ void no_else(const int* in, int* out, int n) { EACH(i, n) if (in[i] > 0 || i < n - 9) out[i] = in[i]; }
__global__ void interior(const int* in, int* out, int n) { EACH(i, n - 1) if (i > 0) out[i] = in[i - 1] + in[i + 1]; }
__global__ void image(float* out, int width, int height) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < width && y < height) out[y * width + x] = x;
}
__global__ void rows(float* out, int width, int pitch) { if (threadIdx.x < width) out[blockIdx.x * pitch + threadIdx.x] = 1; }
__global__ void triangle(float* out, int n) { if (threadIdx.x <= blockIdx.x) out[blockIdx.x * n + threadIdx.x] = 1; }
__global__ void structs(Padded* out, int n) { EACH(i, n) out[i] = Padded{'a', 1.0 * i, i}; }
__global__ void names(Name* out, int n) {
  EACH(i, n) {
    for (int j = 0; j <= i % 7; j++) out[i].text[j] = j < i % 7 ? 'a' : 0;
    out[i].number = i;
  }
}
__global__ void compact(const int* in, int* out, int* count, int n) { EACH(i, n) if (in[i] > 0) out[atomicAdd(count, 1)] = i; }
__global__ void compact_alone(const int* in, int* out, int n) {
  int count = 0;
  for (int i = 0; i < n; i++)
    if (in[i] > 0) out[count++] = i;
}
__global__ void flagged(const int* in, int* out, bool* found, int n) {
  EACH(i, n) {
    found[i] = in[i] > 0 || i < n - 9;
    if (in[i] > 0 || i < n - 9) out[i] = in[i];
  }
}
__global__ void indirect(int** table) { table[0][threadIdx.x] = 1; }

__global__ void fixed_image(float* out) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 40 && y < 4) out[y * 40 + x] = x;
}
__global__ void pitched_image(float* out, int width, int height, int pitch) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < width && y < height) out[y * pitch + x] = x;
}
__global__ void strides(int* out, int n, int step) {
  for (int i = threadIdx.x; i < n; i += step * blockDim.x) out[i] = i;
}
__global__ void reverse(const int* in, int* out, int n) {
  __shared__ int staged[128];
  if (threadIdx.x < n) staged[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  if (threadIdx.x < n) out[threadIdx.x] = staged[127 - threadIdx.x];
}
__global__ void queue(const int* in, int* out) {
  __shared__ int items[128], count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  if (in[threadIdx.x] > 0) items[atomicAdd(&count, 1)] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = items[threadIdx.x];
}
__global__ void partial_sums(const int* in, int* out) { if (threadIdx.x == 0) out[blockIdx.x] = in[blockIdx.x * 128]; }
__global__ void digits(char* out, int number) {
  for (; number != 0; number /= 10) *out++ = '0' + number % 10;
  *out = 0;
}
__global__ void search(const int* in, int* place, bool* found, int key) {
  if (in[threadIdx.x] == key) *place = threadIdx.x, *found = true;
}
__global__ void later_maximum(const int* in, int* place) {
  if (in[0] > in[1]) *place = 0;
}

void faulty() {
  Fresh<int> in(1000), tail(1000), last(1024), branch(1000), ends(1000), wrong(8), relayed(1000), moved(1000), filled(100);
  scrambled<<<8, 128>>>(in, 1000);
  iota<<<1000 / 128, 128>>>(tail.p, 1000);
  DOWNLOAD(tail);  // elements 896 to 999 of 1000, if each has 4 bytes
  iota<<<8, 128>>>(last.p, 1023 - 40);
  cudaMemset(last.p + 983, 0, 4 * 40);
  DOWNLOAD(last);  // element 1023 of 1024
  no_else<<<8, 128>>>(in, branch, 1000);
  DOWNLOAD(branch);  // elements 991 and 995 to 996 of 1000
  interior<<<8, 128>>>(in, ends, 1000);
  DOWNLOAD(ends);  // elements 0 and 999 of 1000
  DOWNLOAD(wrong);  // elements 0 to 7 of 8
  copy<<<8, 128>>>(tail, relayed, 1000);
  DOWNLOAD(relayed);  // elements 896 to 999 of 1000
  cudaMemcpy(moved, tail, 4000, cudaMemcpyDeviceToDevice);
  DOWNLOAD(moved);  // elements 896 to 999 of 1000
  cudaMemset(filled, 0, 100);
  DOWNLOAD(filled);  // elements 25 to 99 of 100

  Fresh<double> large(100000);
  iota<<<100000 / 256, 256>>>(large.p, 100000);
  DOWNLOAD(large);  // elements 99840 to 99999 of 100000, if each has 8 bytes
  Fresh<float> vectors(1002), columns(100 * 16), bottom(64 * 10);
  by_fours<<<2, 128>>>((float4*)vectors.p, 1002);
  DOWNLOAD(vectors);  // elements 1000 to 1001 of 1002
  image<<<dim3(100 / 16, 1), dim3(16, 16)>>>(columns, 100, 16);
  DOWNLOAD(columns);  // elements 96 to 99, 196 to 199, 296 to 299, 396 to 399 and 48 more of 1600
  rows<<<8, 64>>>(bottom, 50, 64);
  DOWNLOAD(bottom);  // elements 512 to 639 of 640
  Fresh<float> swapped(128 * 64), narrow(40 * 4);
  image<<<dim3(64 / 16, 128 / 16), dim3(16, 16)>>>(swapped, 128, 64);
  DOWNLOAD(swapped);  // elements 64 to 127, 192 to 255
  fixed_image<<<40 / 16, dim3(16, 4)>>>(narrow);
  DOWNLOAD(narrow);  // elements 32 to 39, 72 to 79
  Fresh<int> skipped(256), reversed(100), place(1);
  strides<<<1, 32>>>(skipped, 256, 2);
  DOWNLOAD(skipped);  // elements 32 to 63, 96 to 127
  reverse<<<1, 128>>>(in, reversed, 100);
  DOWNLOAD(reversed);  // elements 0 to 27 of 100
  Fresh<int> sums(8);
  partial_sums<<<1000 / 128, 128>>>(in, sums);
  DOWNLOAD(sums);  // element 7 of 8
  later_maximum<<<1, 1>>>(in, place);
  DOWNLOAD(place);  // element 0 of 1

  float* pitched;
  size_t pitch;
  cudaMallocPitch(&pitched, &pitch, 400, 3);
  rows<<<3, 96>>>(pitched, 100, pitch / 4);
  cudaMemcpy(host.data(), pitched, 3 * pitch, cudaMemcpyDeviceToHost);  // elements 96 to 99, 224 to 227 and 352 to 355
  cudaMemcpy2D(host.data(), 400, pitched, pitch, 400, 3, cudaMemcpyDeviceToHost);  // elements 96 to 99 of 384
  void* pinned;
  cudaMallocHost(&pinned, 4000);
  cudaMemcpyAsync(pinned, tail, 4000, cudaMemcpyDeviceToHost);  // elements 896 to 999 of 1000
  cudaDeviceSynchronize();
}

void correct() {
  Fresh<int> timed(1000);
  DOWNLOAD(timed);
  Fresh<int> in(1000), kept(1000), kept_alone(1000), count(1), some(1000), relayed(1000), tiles(1024), reached(100);
  Fresh<bool> found(1000);
  scrambled<<<8, 128>>>(in, 1000);
  cudaMemset(count, 0, 4);
  compact<<<8, 128>>>(in, kept, count, 1000);
  DOWNLOAD(kept);
  copy<<<8, 128>>>(kept, relayed, 1000);
  DOWNLOAD(relayed);
  compact_alone<<<1, 1>>>(in, kept_alone, 1000);
  DOWNLOAD(kept_alone);
  flagged<<<8, 128>>>(in, some, found, 1000);
  DOWNLOAD(some);
  iota<<<8, 128>>>(tiles.p, 1000);
  DOWNLOAD(tiles);
  Fresh<int*> table(1);
  cudaMemcpy(table, &reached.p, sizeof(int*), cudaMemcpyHostToDevice);
  indirect<<<1, 32>>>(table);
  DOWNLOAD(reached);

  Fresh<int> queued(128), place(1);
  queue<<<1, 128>>>(in, queued);
  DOWNLOAD(queued);
  search<<<1, 128>>>(in, place, found, 99);
  DOWNLOAD(place);
  Fresh<int> sums(1000), padded(104);
  partial_sums<<<7, 128>>>(in, sums);
  partial_sums<<<1, 128>>>(sums, sums);
  DOWNLOAD(sums);
  iota<<<1, 128>>>(padded.p + 2, 100);
  DOWNLOAD(padded);
  Fresh<char> text(64);
  digits<<<1, 1>>>(text, 12345);
  DOWNLOAD(text);
  for (int height : {64, 128}) {
    Fresh<float> wide(128 * height);
    pitched_image<<<dim3(4, height / 16), dim3(16, 16)>>>(wide, 64, height, 128);
    DOWNLOAD(wide);
  }

  Fresh<Padded> one(1), many(100);
  structs<<<1, 1>>>(one, 1);
  DOWNLOAD(one);
  structs<<<1, 128>>>(many, 100);
  DOWNLOAD(many);
  Fresh<Name> named(100);
  names<<<1, 128>>>(named, 100);
  DOWNLOAD(named);
  Fresh<float> skewed(33 * 8), half(20 * 20);
  rows<<<8, 32>>>(skewed, 32, 33);
  DOWNLOAD(skewed);
  triangle<<<20, 20>>>(half, 20);
  DOWNLOAD(half);
  for (int height : {1, 5}) {
    float* pitched;
    size_t pitch;
    cudaMallocPitch(&pitched, &pitch, 4 * 7, height);
    rows<<<height, 32>>>(pitched, 7, pitch / 4);
    cudaMemcpy(host.data(), pitched, height * pitch, cudaMemcpyDeviceToHost);
    cudaMemcpy2D(host.data(), 28, pitched, pitch, 28, height, cudaMemcpyDeviceToHost);
  }
}

// Each puts a word of fresh memory where the host can see it.
__global__ void from_global(const int* in, int* out) { *out = *in; }
__global__ void from_atomic(int* in, int* out) { *out = atomicExch(in, 0); }
__global__ void from_heap(int* out) { *out = *(volatile int*)malloc(4); }
__global__ void from_shared(int* out, int at) {
  __shared__ volatile int tile[8];
  *out = tile[at];
}
__global__ void from_local(int* out, int at) {
  volatile int own[8];
  own[at + 1] = 0;
  *out = own[at];
}

void garbage() {
  int *managed, *out, direct;
  cudaMallocManaged(&managed, 1 << 20);
  cudaMallocHost(&out, 4);
  auto show = [&](const char* name, int& word) {
    cudaDeviceSynchronize();
    printf("%s %x\n", name, word);
  };
  show("managed", managed[1000]);
  show("pinned", *out);
  from_heap<<<1, 1>>>(out), show("heap", *out);
  from_shared<<<1, 1>>>(out, 3), show("shared", *out);
  from_local<<<1, 1>>>(out, 3), show("local", *out);
  for (size_t count : {size_t(10), size_t(1) << 20, size_t(1) << 33}) {
    Fresh<int> fresh(count);
    cudaMemcpy(&direct, fresh + count / 2, 4, cudaMemcpyDeviceToHost), show("copied", direct);
    from_global<<<1, 1>>>(fresh + count / 2, out), show("loaded", *out);
    from_atomic<<<1, 1>>>(fresh + count / 2, out), show("exchanged", *out);
  }
}

int main(int count, char**) { count > 1 ? garbage() : (faulty(), correct()); }
