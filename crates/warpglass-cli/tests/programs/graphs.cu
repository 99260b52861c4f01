// Builds, inspects, updates and launches graphs through the runtime, and checks every result.
// With an argument, it leaves out one edge.

#include <cstdio>
#include <cstdlib>
#include <initializer_list>

#define CHECK(condition) ((condition) ? (void)0 : (printf("line %d\n", __LINE__), exit(1)))
#define CALL(call) CHECK((call) == cudaSuccess)

constexpr int N = 64;
__constant__ int step;
__device__ int total;

__global__ void count(int* x) { x[threadIdx.x] = threadIdx.x * step; }
__global__ void scale(int* x, int factor) { x[threadIdx.x] *= factor; }
__global__ void sum(const int* x) { atomicAdd(&total, x[threadIdx.x]); }

cudaKernelNodeParams launch(void* kernel, void** arguments) {
  return {kernel, dim3(1), dim3(N), 0, arguments, nullptr};
}

int by_hand(cudaStream_t stream, bool has_edge) {
  int *x, *result, three = 3, factor = 2, seen = 0, *address;
  CALL(cudaMalloc(&x, N * sizeof(int)));
  CALL(cudaMallocHost(&result, sizeof(int)));
  CALL(cudaGetSymbolAddress((void**)&address, total));
  void* arguments[] = {&x, &factor};
  int* ends[] = {&seen, result};

  cudaGraph_t graph;
  cudaGraphNode_t up, zero, counts, scales, sums, down, host;
  CALL(cudaGraphCreate(&graph, 0));
  CALL(cudaGraphAddMemcpyNodeToSymbol(&up, graph, nullptr, 0, step, &three, 4, 0,
                                      cudaMemcpyDefault));
  cudaMemsetParams fill = {address, 0, 0, 4, 1, 1};
  CALL(cudaGraphAddMemsetNode(&zero, graph, nullptr, 0, &fill));
  cudaKernelNodeParams kernel = launch((void*)count, arguments);
  CALL(cudaGraphAddKernelNode(&counts, graph, &up, 1, &kernel));
  cudaGraphNodeParams any = {cudaGraphNodeTypeKernel};
  any.kernel.func = (void*)scale;
  any.kernel.gridDim = dim3(1);
  any.kernel.blockDim = dim3(N);
  any.kernel.kernelParams = arguments;
  CALL(cudaGraphAddNode(&scales, graph, &counts, nullptr, 1, &any));
  kernel = launch((void*)sum, arguments);
  CALL(cudaGraphAddKernelNode(&sums, graph, &scales, 1, &kernel));
  if (has_edge) CALL(cudaGraphAddDependencies(graph, &zero, &sums, nullptr, 1));
  cudaGraphNode_t both[] = {zero, sums};
  CALL(cudaGraphAddMemcpyNode1D(&down, graph, both, 2, result, address, 4, cudaMemcpyDeviceToHost));
  cudaHostNodeParams note = {[](void* it) { *((int**)it)[0] += *((int**)it)[1]; }, ends};
  CALL(cudaGraphAddHostNode(&host, graph, &down, 1, &note));

  cudaGraphExec_t executable;
  CALL(cudaGraphInstantiate(&executable, graph));
  CALL(cudaGraphLaunch(executable, stream));
  CALL(cudaGraphKernelNodeGetParams(scales, &kernel));
  CHECK(kernel.func == (void*)scale && *(int*)kernel.kernelParams[1] == 2);
  factor = 5;
  kernel.kernelParams = arguments;
  CALL(cudaGraphExecKernelNodeSetParams(executable, scales, &kernel));
  CALL(cudaGraphLaunch(executable, stream));
  CALL(cudaGraphNodeSetEnabled(executable, scales, 0));
  CALL(cudaGraphLaunch(executable, stream));
  CALL(cudaStreamSynchronize(stream));

  cudaMemcpy3DParms copy;
  CALL(cudaGraphMemcpyNodeGetParams(down, &copy));
  CHECK(copy.kind == cudaMemcpyDeviceToHost && copy.dstPtr.ptr == result && copy.extent.width == 4);
  CALL(cudaGraphMemcpyNodeSetParams(down, &copy));
  CALL(cudaGraphExecDestroy(executable));
  CALL(cudaGraphDestroy(graph));
  return seen;
}

int captured(cudaStream_t stream) {
  int *x, result;
  cudaGraph_t graphs[3];
  cudaGraphExec_t maker, user;
  CALL(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CALL(cudaMallocAsync(&x, N * sizeof(int), stream));
  count<<<1, N, 0, stream>>>(x);
  CALL(cudaStreamEndCapture(stream, &graphs[0]));
  CALL(cudaGraphInstantiate(&maker, graphs[0]));
  CALL(cudaGraphLaunch(maker, stream));
  for (int turn : {1, 2}) {
    CALL(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    scale<<<1, N, 0, stream>>>(x, 10 + turn);
    CALL(cudaStreamEndCapture(stream, &graphs[turn]));
    cudaGraphExecUpdateResultInfo info;
    CALL(turn == 1 ? cudaGraphInstantiate(&user, graphs[1])
                   : cudaGraphExecUpdate(user, graphs[2], &info));
    CALL(cudaGraphLaunch(user, stream));
  }
  CALL(cudaMemcpyAsync(&result, x + 1, 4, cudaMemcpyDeviceToHost, stream));
  CALL(cudaFreeAsync(x, stream));
  CALL(cudaStreamSynchronize(stream));
  return result;
}

int main(int argc, char**) {
  cudaStream_t stream;
  CALL(cudaStreamCreate(&stream));
  CHECK(by_hand(stream, argc == 1) == (2 + 5 + 1) * 3 * N * (N - 1) / 2);
  CHECK(captured(stream) == 3 * 11 * 12);
  puts("right");
}
