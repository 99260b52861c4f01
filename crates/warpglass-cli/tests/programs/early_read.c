// Reads a download too soon, in a program that handles its own faults.
#include <cuda.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

static sigjmp_buf recovery;

static void recover(int signal) { siglongjmp(recovery, signal); }

int main(int count, char** arguments) {
  CUcontext context;
  CUstream stream;
  CUdeviceptr device;
  volatile int* host;
  if (strcmp(arguments[1], "crashing")) signal(SIGSEGV, recover);
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
  cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
  cuMemAlloc(&device, 8);
  cuMemHostAlloc((void**)&host, 8, 0);
  cuMemsetD32Async(device, 42, 2, stream);
  cuMemcpyDtoHAsync((void*)host, device, 8, stream);
  if (!sigsetjmp(recovery, 1)) *(volatile int*)16 = 0;
  if (strcmp(arguments[1], "racy")) cuStreamSynchronize(stream);
  int answer = host[1];
  printf("recovered, and read %d\n", answer);
}
