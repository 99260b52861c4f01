// Made-up vendor libraries, which answer questions and copy memory but run no kernels. A build
// defines CUDA, NVRTC, HIP or HIPRTC, and any of the settings below.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// The function, or "load", in which it does FAILURE.
#ifndef FAILS_IN
#define FAILS_IN ""
#define FAILURE
#endif
// As the library's own function gives it.
#ifndef VERSION
#define VERSION 13000
#endif
// What initialising gives.
#ifndef STATUS
#define STATUS 0
#endif
#ifndef SM
#define SM 90
#endif

static int enter(const char* function) {
  const char* log = getenv("MADE_UP_LOG");
  FILE* file = log ? fopen(log, "a") : NULL;
  if (file) fprintf(file, "%d %s\n", getpid(), function), fclose(file);
  if (strcmp(function, FAILS_IN) == 0) FAILURE;
  return 0;
}

__attribute__((constructor)) static void load(void) { enter("load"); }

#define DOES(name, parameters, ...) \
  int name parameters {             \
    enter(#name);                   \
    __VA_ARGS__;                    \
    return 0;                       \
  }
#define NOTHING(name) DOES(name, (void))
#define MAKES(name) DOES(name, (size_t* made), *made = 1)
#define ALLOCATES(name) DOES(name, (void** memory, size_t bytes), *memory = malloc(bytes))
#define COPIES(name) DOES(name, (void* to, void* from, size_t bytes), memcpy(to, from, bytes))
#define COUNTS(name, variable)                       \
  DOES(name, (int* count), {                         \
    const char* visible = getenv(variable);          \
    if (visible && strcmp(visible, "0")) return 100; \
    *count = 1;                                      \
  })

// clang-format off
#ifdef CUDA
static const int attributes[200] = {
    [1] = 1024, 1024, 1024, 64, 0x7fffffff, 65535, 65535, 49152,
    [10] = 32, [16] = 8, [75] = SM / 10, SM % 10};
DOES(cuInit, (void), return STATUS)
DOES(cuDriverGetVersion, (int* version), *version = VERSION)
DOES(cuGetErrorName, (int status, const char** name), *name = "MADE_UP_ERROR")
DOES(cuGetErrorString, (int status, const char** text), *text = "a made-up error")
COUNTS(cuDeviceGetCount, "CUDA_VISIBLE_DEVICES")
DOES(cuDeviceGetName, (char* name), strcpy(name, "Made-up NVIDIA GPU"))
DOES(cuDeviceGetAttribute, (int* value, int which), *value = attributes[which])
DOES(cuFuncGetAttribute, (int* value, int which), *value = which == 0 ? 1024 : 0)
DOES(cuDeviceTotalMem_v2, (size_t* bytes), *bytes = 1 << 30)
ALLOCATES(cuMemAlloc_v2) ALLOCATES(cuMemHostAlloc)
COPIES(cuMemcpyAsync) COPIES(cuMemcpyHtoDAsync_v2) COPIES(cuMemcpyDtoHAsync_v2)
COPIES(cuMemcpyDtoDAsync_v2)
MAKES(cuDevicePrimaryCtxRetain) MAKES(cuStreamCreate) MAKES(cuEventCreate)
MAKES(cuModuleLoadDataEx) MAKES(cuModuleGetFunction)
NOTHING(cuDeviceGet) NOTHING(cuMemGetInfo_v2)
NOTHING(cuCtxPushCurrent_v2) NOTHING(cuCtxPopCurrent_v2)
NOTHING(cuThreadExchangeStreamCaptureMode) NOTHING(cuStreamIsCapturing)
NOTHING(cuMemFree_v2) NOTHING(cuMemFreeHost) NOTHING(cuMemsetD8Async) NOTHING(cuMemsetD16Async)
NOTHING(cuMemsetD32Async) NOTHING(cuStreamDestroy_v2) NOTHING(cuStreamSynchronize)
NOTHING(cuStreamQuery) NOTHING(cuStreamWaitEvent) NOTHING(cuEventDestroy_v2) NOTHING(cuEventRecord)
NOTHING(cuEventSynchronize) NOTHING(cuEventQuery) NOTHING(cuEventElapsedTime)
NOTHING(cuModuleUnload) NOTHING(cuModuleGetGlobal_v2) NOTHING(cuFuncSetAttribute)
NOTHING(cuOccupancyMaxActiveBlocksPerMultiprocessor) NOTHING(cuLaunchKernel)
NOTHING(cuLaunchCooperativeKernel) NOTHING(cuStreamBeginCapture_v2) NOTHING(cuStreamEndCapture)
NOTHING(cuGraphInstantiateWithFlags) NOTHING(cuGraphDestroy) NOTHING(cuGraphExecDestroy)
NOTHING(cuGraphLaunch)
#endif

#ifdef NVRTC
DOES(nvrtcVersion, (int* major, int* minor), *major = VERSION / 1000, *minor = VERSION % 1000 / 10)
DOES(nvrtcGetNumSupportedArchs, (int* count), *count = 1)
DOES(nvrtcGetSupportedArchs, (int* architectures), *architectures = SM)
const char* nvrtcGetErrorString(void) { return "a made-up error"; }
NOTHING(nvrtcCreateProgram) NOTHING(nvrtcDestroyProgram) NOTHING(nvrtcAddNameExpression)
NOTHING(nvrtcCompileProgram) NOTHING(nvrtcGetLoweredName) NOTHING(nvrtcGetProgramLogSize)
NOTHING(nvrtcGetProgramLog) NOTHING(nvrtcGetPTXSize) NOTHING(nvrtcGetPTX)
NOTHING(nvrtcGetCUBINSize) NOTHING(nvrtcGetCUBIN)
#endif

#ifdef HIP
static const int attributes[200] = {
    [23] = 10, [26] = 1024, 1024, 1024, 0x7fffffff, 65536, 65536,
    [56] = 1024, [61] = 3, [63] = 4, [74] = 65536, [87] = 32};
DOES(hipInit, (void), return STATUS)
DOES(hipRuntimeGetVersion, (int* version), *version = VERSION)
const char* hipGetErrorName(void) { return "hipErrorMadeUp"; }
COUNTS(hipGetDeviceCount, "HIP_VISIBLE_DEVICES")
DOES(hipDeviceGetName, (char* name), strcpy(name, "Made-up AMD GPU"))
DOES(hipDeviceGetAttribute, (int* value, int which), *value = attributes[which])
DOES(hipDeviceTotalMem, (size_t* bytes), *bytes = 1 << 30)
#if VERSION < 60000000
DOES(hipGetDeviceProperties, (char* properties), strcpy(properties + 396, "gfx1033"))
#else
DOES(hipGetDevicePropertiesR0600, (char* properties), strcpy(properties + 1160, "gfx1033"))
#endif
ALLOCATES(hipMalloc) ALLOCATES(hipHostMalloc) COPIES(hipMemcpyAsync)
MAKES(hipStreamCreateWithFlags) MAKES(hipEventCreateWithFlags)
NOTHING(hipSetDevice) NOTHING(hipMemGetInfo) NOTHING(hipFree) NOTHING(hipHostFree)
NOTHING(hipMemsetD8Async) NOTHING(hipMemsetD16Async) NOTHING(hipMemsetD32Async)
NOTHING(hipStreamSynchronize) NOTHING(hipStreamQuery) NOTHING(hipStreamWaitEvent)
NOTHING(hipGetDevice) NOTHING(hipStreamIsCapturing)
NOTHING(hipEventDestroy) NOTHING(hipEventRecord)
NOTHING(hipEventSynchronize) NOTHING(hipEventQuery) NOTHING(hipEventElapsedTime)
NOTHING(hipModuleLoadData) NOTHING(hipModuleUnload) NOTHING(hipModuleGetFunction)
NOTHING(hipModuleGetGlobal) NOTHING(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor)
NOTHING(hipModuleLaunchKernel) NOTHING(hipFuncGetAttribute)
#endif

#ifdef HIPRTC
const char* hiprtcGetErrorString(void) { return "a made-up error"; }
NOTHING(hiprtcCreateProgram) NOTHING(hiprtcCompileProgram)
NOTHING(hiprtcGetProgramLogSize) NOTHING(hiprtcGetProgramLog)
NOTHING(hiprtcGetCodeSize) NOTHING(hiprtcGetCode) NOTHING(hiprtcDestroyProgram)
#endif
