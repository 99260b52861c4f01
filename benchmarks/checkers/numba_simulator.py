"""The same kernels for Numba's CUDA simulator. NUMBA_ENABLE_CUDASIM must be set on import."""

from collections.abc import Callable
from typing import Any

import numpy
from numba import cuda, float32
from workloads import Problem

Floats = Any


def saxpy(x: Floats, y: Floats, n: int) -> None:
    i = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
    if i < n:
        y[i] = 3.0 * x[i] + y[i]


def matmul(a: Floats, b: Floats, c: Floats, n: int) -> None:
    a_tile = cuda.shared.array((16, 16), float32)
    b_tile = cuda.shared.array((16, 16), float32)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    column, row = cuda.blockIdx.x * 16 + x, cuda.blockIdx.y * 16 + y
    total = 0.0
    for start in range(0, n, 16):
        a_tile[y, x] = a[row * n + start + x]
        b_tile[y, x] = b[(start + y) * n + column]
        cuda.syncthreads()
        for k in range(16):
            total += a_tile[y, k] * b_tile[k, x]
        cuda.syncthreads()
    c[row * n + column] = total


def reduction(x: Floats, sums: Floats, n: int) -> None:
    partial = cuda.shared.array(256, float32)
    t = cuda.threadIdx.x
    i = cuda.blockIdx.x * 256 + t
    partial[t] = x[i] if i < n else 0
    cuda.syncthreads()
    width = 128
    while width > 0:
        if t < width:
            partial[t] += partial[t + width]
        cuda.syncthreads()
        width //= 2
    if t == 0:
        sums[cuda.blockIdx.x] = partial[0]


class Simulator:
    def allocate(self, size: int) -> Floats:
        return cuda.device_array(size // 4, numpy.float32)

    def free(self, buffer: Floats) -> None:
        """The garbage collector does it."""

    def write(self, buffer: Floats, data: bytes) -> None:
        buffer.copy_to_device(numpy.frombuffer(data, numpy.float32))

    def read(self, buffer: Floats, size: int) -> bytes:
        return bytes(buffer.copy_to_host().tobytes()[:size])

    def bind(self, problem: Problem, buffers: list[Floats]) -> Callable[[], None]:
        functions = {function.__name__: function for function in (saxpy, matmul, reduction)}
        kernel = cuda.jit(functions[problem.kernel])
        return lambda: kernel[problem.grid, problem.block](*buffers, problem.n)

    def finish(self) -> None:
        cuda.synchronize()
