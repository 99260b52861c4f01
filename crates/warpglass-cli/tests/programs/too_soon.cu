// Mistakes between the host, streams and graphs, each with its correct twin: `too_soon faulty|fixed CASE...`.
// A faulty case is found at its lines that are marked `reported`.
#include <cuda_runtime.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <thread>
#include <vector>

#define REQUIRE(condition) \
  if (!(condition)) printf("line %d: not %s\n", __LINE__, #condition), exit(1)
#define OK(call) REQUIRE((call) == cudaSuccess)
#define EXPECT(condition) \
  if (!(condition) && !faulty) printf("line %d: not %s\n", __LINE__, #condition), exit(1)

struct Case {
  const char *name, *finding;
  void (*run)();
};
std::vector<Case> cases;
bool faulty;

#define CASE(name, finding)                                       \
  void name();                                                    \
  bool name##_is_listed = (cases.push_back({#name, finding, name}), true); \
  void name()
#define RACE(name) CASE(name, "error:stream-race")
#define CORRECT(name) CASE(name, "none")

__global__ void set(int* x, int value) { x[blockIdx.x * blockDim.x + threadIdx.x] = value; }
__global__ void copy_one(const int* from, int* to) { *to = *from; }
__global__ void count(int* total) { atomicAdd(total, 1); }
__global__ void count_through(int** total) { atomicAdd(*total, 1); }
__global__ void add(float* total) { atomicAdd(total, 1.0f); }
__global__ void histogram(int* bins) { atomicAdd(bins + blockIdx.x * blockDim.x + threadIdx.x, 1); }
__managed__ int managed_total;
__global__ void count_in_variable() { atomicAdd(&managed_total, 1); }

template <class T = int>
T* managed(size_t count = 1) {
  T* memory;
  OK(cudaMallocManaged(&memory, count * sizeof(T)));
  return (T*)memset(memory, 0, count * sizeof(T));
}

int* pinned(size_t count = 1) {
  int* memory;
  OK(cudaMallocHost(&memory, count * sizeof(int)));
  return (int*)memset(memory, 0, count * sizeof(int));
}

int* on_device(size_t count = 1) {
  int* memory;
  OK(cudaMalloc(&memory, count * sizeof(int)));
  OK(cudaMemset(memory, 0, count * sizeof(int)));
  OK(cudaDeviceSynchronize());
  return memory;
}

std::vector<cudaStream_t> streams;
cudaStream_t new_stream() {
  OK(cudaStreamCreateWithFlags(&streams.emplace_back(), cudaStreamNonBlocking));
  return streams.back();
}

void wait_if_fixed() {
  if (!faulty) OK(cudaDeviceSynchronize());
}

int result(const int* memory) {
  int value;
  OK(cudaDeviceSynchronize());
  OK(cudaMemcpy(&value, memory, sizeof value, cudaMemcpyDefault));
  return value;
}

// The host and device memory.

CASE(device_read_in_a_library, "error:out-of-bounds") {
  int* x = faulty ? on_device(100) : managed(100);
  EXPECT(std::accumulate(x, x + 100, 0) == 0);  // reported
}

CASE(device_written_by_memcpy, "error:out-of-bounds") {
  std::vector<int> values(5000);
  memcpy(faulty ? on_device(5000) : managed(5000), values.data(), 4 * values.size());  // reported
}

CASE(device_written_to_a_file, "error:out-of-bounds") {
  int *x = faulty ? on_device() : managed(), pipes[2];
  REQUIRE(pipe(pipes) == 0);
  EXPECT(write(pipes[1], x, 4) == 4);  // reported
}

sigjmp_buf recovery;
void recover(int) { siglongjmp(recovery, 1); }

CASE(device_read_under_a_later_handler, "error:out-of-bounds") {
  volatile int* x = faulty ? on_device() : managed();
  auto before = signal(SIGSEGV, recover);
  if (!sigsetjmp(recovery, 1)) EXPECT(*x == 0);  // reported
  REQUIRE(signal(SIGSEGV, before) == recover && before == SIG_DFL);
}

CASE(managed_read_after_free, "error:use-after-free") {
  volatile int* x = managed();
  if (faulty) OK(cudaFree((int*)x));
  EXPECT(*x == 0);  // reported
}

CASE(pinned_given_to_free, "error:api-misuse") {
  int* x = pinned();
  faulty ? free(x) : (void)cudaFreeHost(x);  // reported
}

CASE(device_given_to_delete, "error:api-misuse") {
  int* x = on_device();
  faulty ? delete[] x : (void)cudaFree(x);  // reported
}

// Managed and pinned memory that nothing has written.

__global__ void count_fresh(int* total) {
  atomicAdd(total, 1);  // reported
}

CASE(fresh_managed_counter, "error:uninitialized") {
  int* words;
  OK(cudaMallocManaged(&words, 12));
  words[0] = words[faulty ? 0 : 1] = words[2] = 0;
  count_fresh<<<1, 32>>>(words + 1);
  EXPECT(result(words + 1) == 32);
}

__global__ void increment(int* x) {
  x[blockIdx.x * blockDim.x + threadIdx.x]++;  // reported
}

CASE(pinned_cleared_in_part, "error:uninitialized") {
  int* x;
  OK(cudaMallocHost(&x, 4096));
  memset(x, 0, faulty ? 1024 : 4096);
  increment<<<4, 256>>>(x);
  EXPECT(result(x + 1023) == 1);
}

__global__ void set_some(int* x, int count, int first) {
  int i = first + blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) x[i] = 1;
}

CASE(grid_short_of_a_managed_output, "warning:uninitialized") {
  int* x;
  OK(cudaMallocManaged(&x, 4000));
  set_some<<<1000 / 256, 256>>>(x, 1000, 0);  // reported
  OK(cudaDeviceSynchronize());
  if (!faulty) set_some<<<1, 256>>>(x, 1000, 768);
  EXPECT(result(x + 999) == 1);
}

__global__ void count_letters(const char* text, int* total) {
  if (text[blockIdx.x * blockDim.x + threadIdx.x] == 'e') atomicAdd(total, 1);
}

// These letters have the bits that all garbage has.
CORRECT(managed_text) {
  char* text = managed<char>(1 << 14);
  int *total = managed(), expected = 0;
  for (int i = 0; i < 1 << 14; i++) expected += (text[i] = 'a' + rand() % 15) == 'e';
  count_letters<<<64, 256>>>(text, total);
  REQUIRE(result(total) == expected);
}

// The host does not wait.

RACE(float_total) {
  float* total = managed<float>();
  add<<<4, 32>>>(total);
  wait_if_fixed();
  EXPECT(*total == 128);  // reported
}

RACE(total_that_is_asserted) {
  int* total = pinned();
  count<<<4, 32>>>(total);
  wait_if_fixed();
  assert(*total == 128);  // reported
}

RACE(total_in_a_variable) {
  count_in_variable<<<128, 256>>>();
  wait_if_fixed();
  EXPECT(managed_total == 1 << 15);  // reported
}

RACE(total_behind_a_pointer) {
  int **pointer = managed<int*>(), *total = managed();
  *pointer = total;
  count_through<<<1, 32>>>(pointer);
  wait_if_fixed();
  EXPECT(*total == 32);  // reported
}

RACE(total_reset) {
  int* total = managed(4);
  count<<<1, 32>>>(total + 1);
  wait_if_fixed();
  total[1] = 0;  // reported
}

RACE(large_histogram) {
  int* bins = managed(1 << 13);
  histogram<<<32, 256>>>(bins);
  wait_if_fixed();
  EXPECT(bins[8000] == 1);  // reported
}

RACE(part_of_a_page) {
  volatile int* x = managed(100);
  set<<<1, 10>>>((int*)x + 20, 7);
  for (int i = 30; i < 100; i++) x[i] = x[i % 20] + 1;
  wait_if_fixed();
  EXPECT(x[29] == 7);  // reported
}

RACE(part_of_a_downloaded_page) {
  int *host = pinned(100), *x = on_device();
  OK(cudaMemcpyAsync(host + 1, x, 4, cudaMemcpyDefault));
  wait_if_fixed();
  EXPECT(host[1] == 0);  // reported
}

RACE(input_overwritten) {
  int *in = managed(2), *out = on_device();
  copy_one<<<1, 1>>>(in, out);
  in[1] = in[0] + 1;
  wait_if_fixed();
  in[0] = 5;  // reported
  copy_one<<<1, 1>>>(in, out);
}

RACE(input_refilled_from_a_file) {
  int *in = pinned(), *out = on_device(), pipes[2];
  REQUIRE(pipe(pipes) == 0 && write(pipes[1], "data", 4) == 4);
  copy_one<<<1, 1>>>(in, out);
  wait_if_fixed();
  REQUIRE(read(pipes[0], in, 4) == 4);  // reported
}

RACE(result_written_to_a_file) {
  int* out = managed(1 << 12);
  FILE* file = tmpfile();
  set<<<16, 256>>>(out, 1);
  wait_if_fixed();
  REQUIRE(fwrite(out, 4, 1 << 12, file) == 1 << 12);  // reported
}

RACE(fill_not_waited_for) {
  int* x = managed();
  OK(cudaMemsetAsync(x, 1, 4));
  wait_if_fixed();
  EXPECT(*x == 0x01010101);  // reported
}

RACE(registered_download) {
  static std::vector<int> host(1 << 12);
  OK(cudaHostRegister(host.data(), 4 << 12, 0));
  OK(cudaMemcpyAsync(host.data(), on_device(1 << 12), 4 << 12, cudaMemcpyDefault));
  wait_if_fixed();
  EXPECT(host[2000] == 0);  // reported
  OK(cudaHostUnregister(host.data()));
}

CORRECT(counter_polled) {
  volatile int* done = pinned();
  count<<<4, 32>>>((int*)done);
  while (*done < 128) continue;
}

CORRECT(counter_polled_after_a_result) {
  volatile int *out = managed(), *done = managed();
  set<<<1, 1>>>((int*)out, 3);
  count<<<1, 1>>>((int*)done);
  while (!*done) std::this_thread::yield();
  REQUIRE(*out == 3);
}

CORRECT(progress_shown_until_a_query_succeeds) {
  volatile int* progress = pinned();
  count<<<4, 32>>>((int*)progress);
  do {
    REQUIRE(*progress <= 128);
  } while (cudaStreamQuery(0) == cudaErrorNotReady);
  REQUIRE(*progress == 128);
}

__global__ void publish(int* box) {
  box[0] = 9;
  __threadfence_system();
  box[1] = 1;
}

CORRECT(plain_flag_behind_a_system_fence) {
  volatile int* box = pinned(2);
  publish<<<1, 1>>>((int*)box);
  while (!box[1]) continue;
  REQUIRE(box[0] == 9);
}

CORRECT(input_read_or_rewritten_unchanged) {
  volatile int* in = managed();
  copy_one<<<1, 1>>>((int*)in, on_device());
  *in = *in;
}

CORRECT(neighbours_used_in_every_way) {
  int *x = managed(1 << 11), pipes[2];
  auto launch = [&] { set<<<1, 10>>>(x, 7); };
  launch();
  for (int round = 0; round < 9; round++) std::iota(x + 10, x + 1000, round);
  launch();
  std::thread([&] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    launch();
    x[10] = 3;
  }).join();
  launch();
  REQUIRE(pipe(pipes) == 0 && write(pipes[1], x + 10, 4) == 4 && read(pipes[0], x + 11, 4) == 4);
  REQUIRE(x[11] == 3 && x[999] == 997 && result(x) == 7);
}

CORRECT(own_handler_and_own_faults) {
  volatile int* x = managed(2);
  auto own = (volatile int*)mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  set<<<1, 1>>>((int*)x, 7);
  struct sigaction action = {}, before;
  action.sa_handler = recover;
  REQUIRE(sigaction(SIGSEGV, &action, &before) == 0 && before.sa_handler == SIG_DFL);
  REQUIRE(!sigsetjmp(recovery, 1) && (x[1] = 1, true));
  if (!sigsetjmp(recovery, 1)) REQUIRE(*own && false);
  REQUIRE(sigaction(SIGSEGV, &before, &action) == 0 && action.sa_handler == recover);
}

// Copies that are not over when they return.

CASE(large_pageable_upload, "warning:stream-race") {
  std::vector<int> host((faulty ? 64 << 8 | 1 : 64 << 8), 4);
  int *x = on_device(host.size()), *out = on_device();
  OK(cudaMemcpy(x, host.data(), 4 * host.size(), cudaMemcpyHostToDevice));  // reported
  copy_one<<<1, 1, 0, new_stream()>>>(x + host.size() - 1, out);
  EXPECT(result(out) == 4);
}

CORRECT(large_pageable_upload_waits_for_earlier_work) {
  std::vector<int> host(1 << 16, 4);
  int *x = on_device(host.size()), *out = managed();
  set<<<1, 1>>>(out, 1);
  OK(cudaMemcpy(x, host.data(), 4 * host.size(), cudaMemcpyHostToDevice));
  host[0] = *out;
  copy_one<<<1, 1>>>(x, out);
  REQUIRE(result(out) == 4);
}

CASE(batch_source_reused, "warning:stream-race") {
  std::vector<int> host(64, 4);
  void* to = on_device(64);
  const void* from = host.data();
  size_t bytes = 256, first = 0;
  cudaMemcpyAttributes order = {};
  order.srcAccessOrder = faulty ? cudaMemcpySrcAccessOrderStream : cudaMemcpySrcAccessOrderDuringApiCall;
  OK(cudaMemcpyBatchAsync(&to, &from, &bytes, 1, &order, &first, 1, new_stream()));  // reported
  host[0] = 5;
  EXPECT(result((int*)to) == 4);
}

// Graphs.

template <class Body>
cudaGraphExec_t capture(cudaStream_t stream, Body body) {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  body();
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiate(&executable, graph, 0));
  OK(cudaDeviceSynchronize());
  return executable;
}

CASE(last_launch_escapes, "warning:api-misuse") {
  int* x = on_device(2);
  cudaStream_t stream = new_stream(), other = faulty ? new_stream() : stream;
  cudaGraphExec_t graph = capture(stream, [&] {
    set<<<1, 1, 0, stream>>>(x, 3);
    copy_one<<<1, 1, 0, other>>>(x, x + 1);  // reported
  });
  for (int round = 0; round < 2; round++) OK(cudaGraphLaunch(graph, stream));
  EXPECT(result(x + 1) == 3);
}

CASE(first_fill_escapes, "warning:api-misuse") {
  int* total = on_device();
  cudaStream_t stream = new_stream();
  cudaGraphExec_t graph = capture(stream, [&] {
    OK(cudaMemsetAsync(total, 0, 4, faulty ? nullptr : stream));  // reported
    count<<<1, 1, 0, stream>>>(total);
  });
  for (int round = 0; round < 2; round++) OK(cudaGraphLaunch(graph, stream));
  EXPECT(result(total) == 1);
}

CASE(only_launch_escapes, "warning:api-misuse") {
  int* total = on_device();
  cudaStream_t stream = new_stream();
  cudaGraphExec_t graph = capture(stream, [&] {
    count<<<1, 1, 0, faulty ? nullptr : stream>>>(total);  // reported
  });
  for (int round = 0; round < 2; round++) OK(cudaGraphLaunch(graph, stream));
  EXPECT(result(total) == 2);
}

CORRECT(other_work_during_a_capture) {
  int* x = on_device(4);
  cudaStream_t stream = new_stream(), side = new_stream();
  cudaGraphExec_t graph = capture(stream, [&] {
    set<<<1, 1, 0, side>>>(x, 3);
    copy_one<<<1, 1, 0, stream>>>(x, x + 1);
    copy_one<<<1, 1, 0, side>>>(x, x + 2);
    set<<<1, 1>>>(x + 3, 1);
  });
  OK(cudaGraphLaunch(graph, stream));
  REQUIRE(result(x + 1) == 3);
}

CASE(graph_source_freed, "error:use-after-free") {
  int* x = on_device();
  cudaStream_t stream = new_stream();
  auto* values = new std::vector<int>(100, 6);
  cudaGraphExec_t graph =
      capture(stream, [&] { OK(cudaMemcpyAsync(x, &(*values)[50], 4, cudaMemcpyDefault, stream)); });
  (*values)[50] = 7;
  if (faulty) delete values;
  OK(cudaGraphLaunch(graph, stream));  // reported
  EXPECT(result(x) == 7);
  if (!faulty) delete values;
}

CASE(graph_destination_moved, "error:use-after-free") {
  int *x = on_device(), *host = (int*)malloc(4);
  cudaStream_t stream = new_stream();
  cudaGraphExec_t graph =
      capture(stream, [&] { OK(cudaMemcpyAsync(host, x, 4, cudaMemcpyDefault, stream)); });
  host = (int*)realloc(host, faulty ? 64 << 20 : 4);
  OK(cudaGraphLaunch(graph, stream));  // reported
  OK(cudaStreamSynchronize(stream));
  EXPECT(*host == 0);
}

__noinline__ void upload_local(int* to, const int* kept, cudaStream_t stream) {
  int local = 7;
  OK(cudaMemcpyAsync(to, faulty ? &local : kept, 4, cudaMemcpyDefault, stream));
}

CASE(graph_source_out_of_scope, "error:use-after-free") {
  int *x = on_device(), kept = 7;
  cudaStream_t stream = new_stream();
  cudaGraphExec_t graph = capture(stream, [&] { upload_local(x, &kept, stream); });
  OK(cudaGraphLaunch(graph, stream));  // reported
  EXPECT(result(x) == 7);
}

// A stream that is made late.

__global__ void read_late(const int* x, int* out) {
  *out = *x;  // reported
}

RACE(late_stream_after_a_large_kernel) {
  int *x = on_device(1 << 15), *out = on_device();
  set<<<128, 256>>>(x, 1);
  wait_if_fixed();
  read_late<<<1, 1, 0, new_stream()>>>(x + 20000, out);
}

RACE(late_stream_after_many_kernels) {
  int *x = on_device(1 << 15), *y = on_device(), *out = on_device();
  for (int launch = 0; launch < 300; launch++) set<<<1, 1>>>(y, launch);
  set<<<128, 256>>>(x, 1);
  for (int launch = 0; launch < 300; launch++) set<<<1, 1>>>(y, launch);
  wait_if_fixed();
  read_late<<<1, 1, 0, new_stream()>>>(x + 20000, out);
}

// Two streams add to one total, which orders nothing.
RACE(streams_share_a_counter) {
  int *x = on_device(3);
  cudaStream_t first = new_stream(), second = new_stream();
  set<<<1, 1, 0, first>>>(x, 1);
  wait_if_fixed();
  count<<<1, 1, 0, first>>>(x + 1);
  count<<<1, 1, 0, second>>>(x + 1);
  read_late<<<1, 1, 0, second>>>(x, x + 2);
}

// Programmatic dependent launch.

__global__ void produce(int* x, bool triggers) {
  if (triggers) cudaTriggerProgrammaticLaunchCompletion();
  x[threadIdx.x] = 21;
}

template <bool EARLY>
__global__ void double_in_place(int* x) {
  if (!EARLY) cudaGridDependencySynchronize();
  int value = x[threadIdx.x];  // reported
  __syncthreads();
  if (EARLY) cudaGridDependencySynchronize();
  x[threadIdx.x] = 2 * value;
}

template <class... Parameters, class... Arguments>
void launch_dependent(void (*kernel)(Parameters...), cudaStream_t stream, Arguments... arguments) {
  cudaLaunchAttribute overlap = {};
  overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  overlap.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config = {1, 64, 0, stream, &overlap, 1};
  OK(cudaLaunchKernelEx(&config, kernel, arguments...));
}

void produce_and_double(int* x, cudaStream_t stream) {
  produce<<<1, 64, 0, stream>>>(x, true);
  launch_dependent(faulty ? double_in_place<true> : double_in_place<false>, stream, x);
}

RACE(late_wait_in_a_stream) {
  int* x = on_device(64);
  produce_and_double(x, new_stream());
  EXPECT(result(x) == 42);
}

RACE(late_wait_in_a_graph) {
  int* x = on_device(64);
  cudaStream_t stream = new_stream();
  OK(cudaGraphLaunch(capture(stream, [&] { produce_and_double(x, stream); }), stream));
  EXPECT(result(x) == 42);
}

CORRECT(late_wait_with_no_trigger) {
  int* x = on_device(64);
  set<<<1, 64>>>(x, 21);
  launch_dependent(double_in_place<true>, nullptr, x);
  REQUIRE(result(x) == 42);
}

__global__ void produce_and_trigger(int* x) {
  x[threadIdx.x] = 21;
  cudaTriggerProgrammaticLaunchCompletion();
}

CASE(late_wait_with_a_late_trigger, "warning:stream-race") {
  int* x = on_device(64);
  produce_and_trigger<<<1, 64>>>(x);
  launch_dependent(faulty ? double_in_place<true> : double_in_place<false>, nullptr, x);
  EXPECT(result(x) == 42);
}

__global__ void pass_on() {
  cudaTriggerProgrammaticLaunchCompletion();
  cudaGridDependencySynchronize();
}

__global__ void wait_and_pass_on() {
  cudaGridDependencySynchronize();
  cudaTriggerProgrammaticLaunchCompletion();
}

RACE(late_wait_two_kernels_on) {
  int* x = on_device(64);
  produce<<<1, 64>>>(x, true);
  launch_dependent(faulty ? pass_on : wait_and_pass_on, nullptr);
  launch_dependent(double_in_place<true>, nullptr, x);
  EXPECT(result(x) == 42);
}

// The weights are read early, and only the first warp waits.
__global__ void weigh(const int* weights, int* x) {
  int weight = weights[threadIdx.x];
  if (threadIdx.x < 32) {
    cudaGridDependencySynchronize();
    asm volatile("bar.arrive 1, 64;" ::: "memory");
  } else {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    x[threadIdx.x] *= weight;
  }
}

CORRECT(one_warp_waits_for_its_block) {
  int *weights = on_device(64), *x = on_device(64);
  set<<<1, 64>>>(weights, 2);
  produce<<<1, 64>>>(x, true);
  launch_dependent(weigh, nullptr, weights, x);
  REQUIRE(result(x + 63) == 42);
}

int main(int count, char** words) {
  faulty = !strcmp(words[1], "faulty");
  for (const Case& each : cases) {
    if (count == 2) printf("%s %s\n", each.name, each.finding);
    for (int i = 2; i < count; i++) {
      if (strcmp(words[i], each.name)) continue;
      each.run();
      OK(cudaDeviceSynchronize());
      for (; !streams.empty(); streams.pop_back()) OK(cudaStreamDestroy(streams.back()));
    }
  }
}
