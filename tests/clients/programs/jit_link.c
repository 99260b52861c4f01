// Compiles two files with NVRTC, links them with nvJitLink, and runs the result.
#include <cuda.h>
#include <nvJitLink.h>
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) \
  if (call) printf("%s failed\n", #call), exit(1)

static char code[1 << 20];

int main(void) {
  const char* sources[] = {
      "__device__ int twice(int); extern \"C\" __global__ void k(int* x) { *x = twice(21); }",
      "__device__ int twice(int x) { return 2 * x; }"};
  const char* options[] = {"-arch=sm_90", "-rdc=true"};
  nvJitLinkHandle link;
  CHECK(nvJitLinkCreate(&link, 1, options));
  for (int i = 0; i < 2; i++) {
    nvrtcProgram program;
    size_t size;
    CHECK(nvrtcCreateProgram(&program, sources[i], 0, 0, 0, 0));
    CHECK(nvrtcCompileProgram(program, 2, options));
    CHECK(nvrtcGetPTXSize(program, &size) || nvrtcGetPTX(program, code));
    CHECK(nvJitLinkAddData(link, NVJITLINK_INPUT_PTX, code, size, "part"));
  }
  CHECK(nvJitLinkComplete(link) || nvJitLinkGetLinkedCubin(link, code));

  CUcontext context;
  CUmodule module;
  CUfunction kernel;
  CUdeviceptr x;
  void* arguments[] = {&x};
  int result;
  CHECK(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
  CHECK(cuModuleLoadData(&module, code) || cuModuleGetFunction(&kernel, module, "k"));
  CHECK(cuMemAlloc(&x, 4) || cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, 0, arguments, 0));
  CHECK(cuMemcpyDtoH(&result, x, 4));
  printf("%d\n", result);
}
