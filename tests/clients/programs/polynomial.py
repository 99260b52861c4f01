"""Evaluates a polynomial with CuPy: `polynomial.py correct|faulty`."""

import sys

import cupy as cp

module = cp.RawModule(
    code=r"""
    __constant__ float coefficients[3];

    extern "C" __global__ void evaluate(const float* x, float* y, int last) {
      int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i > last) return;
      float at = x[i % 10];
      y[i] = (coefficients[2] * at + coefficients[1]) * at + coefficients[0];  // reported
    }
    """
)
cp.ndarray(3, cp.float32, module.get_global("coefficients"))[...] = cp.asarray([1, 2, 3])

x = cp.arange(10, dtype=cp.float32)
# The element past its end is still inside the 512 bytes that CuPy's pool would give it.
y = cp.empty_like(x)  # allocated
last = len(y) - 1 if sys.argv[1] == "correct" else len(y)
module.get_function("evaluate")((1,), (32,), (x, y, cp.int32(last)))
print(y[:3], (y - 1).sum(), y.argmax())
