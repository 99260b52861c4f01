// An ordinary driver-API program, built against cuda.h and linked with -lcuda.
#include <cuda.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call)                                         \
  do {                                                      \
    CUresult status = (call);                               \
    if (status != CUDA_SUCCESS) {                           \
      fprintf(stderr, "%s returned %d\n", #call, status);   \
      _Exit(1);                                             \
    }                                                       \
  } while (0)

enum { THREADS = 4, ROUNDS = 100, COUNT = 64 };

static CUcontext context;
static CUmodule module;
static CUdeviceptr freed_at_exit;
static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;

static void launch(const char* name, unsigned threads, CUstream stream, void** arguments) {
  CUfunction function;
  CHECK(cuModuleGetFunction(&function, module, name));
  CHECK(cuLaunchKernel(function, 1, 1, 1, threads, 1, 1, 0, stream, arguments, NULL));
}

static void* count_up(void* result) {
  CUstream stream;
  CUdeviceptr counts;
  CHECK(cuCtxSetCurrent(context));
  CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  CHECK(cuMemAllocAsync(&counts, COUNT * sizeof(int), stream));
  CHECK(cuMemsetD32Async(counts, 0, COUNT, stream));
  for (int round = 0; round < ROUNDS; round++) launch("increment", COUNT, stream, (void*[]){&counts});
  CHECK(cuMemcpyDtoHAsync(result, counts + (COUNT - 1) * sizeof(int), sizeof(int), stream));
  CHECK(cuMemFreeAsync(counts, stream));
  CHECK(cuStreamSynchronize(stream));
  CHECK(cuStreamDestroy(stream));
  return NULL;
}

static void pass_gate(void* value) {
  pthread_mutex_lock(&gate);
  *(int*)value = 41;
  pthread_mutex_unlock(&gate);
}

// A host function may wait for its submitter, and later work must wait for it.
static void gated_stream(void) {
  CUstream stream;
  CUevent before, after;
  int* value;
  CHECK(cuStreamCreate(&stream, 0));
  CHECK(cuEventCreate(&before, 0));
  CHECK(cuEventCreate(&after, 0));
  CHECK(cuMemAllocHost((void**)&value, sizeof *value));
  pthread_mutex_lock(&gate);
  CHECK(cuEventRecord(before, stream));
  CHECK(cuLaunchHostFunc(stream, pass_gate, value));
  launch("increment", 1, stream, (void*[]){&value});
  CHECK(cuEventRecord(after, stream));
  CHECK(cuEventSynchronize(before));
  printf("behind the gate: %d %d\n", cuStreamQuery(stream), cuEventQuery(after));
  pthread_mutex_unlock(&gate);
  CHECK(cuEventSynchronize(after));
  printf("through the gate: %d\n", *value);
  CHECK(cuMemFreeHost(value));
}

static void clean_up(void) {
  CHECK(cuMemFree(freed_at_exit));
  CHECK(cuCtxSynchronize());
  CHECK(cuDevicePrimaryCtxRelease(0));
  puts("cleaned up");
}

int main(int argc, char** argv) {
  atexit(clean_up);
  CHECK(cuInit(0));
  CHECK(cuDevicePrimaryCtxRetain(&context, 0));
  CHECK(cuCtxSetCurrent(context));
  CHECK(cuModuleLoad(&module, argv[argc - 1]));
  CHECK(cuMemAlloc(&freed_at_exit, 1));

  int number = 7;
  puts("before the launch");
  launch("greet", 1, NULL, (void*[]){&number});
  puts("after the launch");
  CHECK(cuCtxSynchronize());
  puts("after the wait");

  pthread_t threads[THREADS];
  int results[THREADS];
  for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, count_up, &results[i]);
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  printf("counted: %d %d %d %d\n", results[0], results[1], results[2], results[3]);

  gated_stream();
  return 0;
}
