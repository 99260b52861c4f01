// Functions that came after CUDA 13.0.
#include <cstdio>

__global__ void set(int* x, int value) { *x = value; }

int main() {
  int *x, result[2] = {};
  size_t parameters;
  cudaStream_t stream;
  cudaMalloc(&x, sizeof *x);
  cudaStreamCreate(&stream);
  cudaFuncGetParamCount((void*)set, &parameters);

  cudaMemcpyAttributes attributes = {};
  attributes.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
  set<<<1, 1, 0, stream>>>(x, 7);
  cudaMemcpyWithAttributesAsync(result, x, sizeof *x, &attributes, stream);
  auto next = [](void* pair) { ((int*)pair)[1] = ((int*)pair)[0] + 1; };
  cudaLaunchHostFunc_v2(stream, next, result, cudaHostTaskSpinWait);
  cudaStreamSynchronize(stream);

  cudaGraph_t graph, found;
  cudaGraphNode_t node;
  cudaGraphCreate(&graph, 0);
  cudaGraphAddEmptyNode(&node, graph, nullptr, 0);
  cudaGraphNodeGetContainingGraph(node, &found);
  printf("%zu parameters; %d %d; %s graph\n", parameters, result[0], result[1],
         found == graph ? "same" : "another");

  cudaExecutionContext_t context;
  cudaDeviceGetExecutionCtx(&context, 0);
}
