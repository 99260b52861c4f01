"""Sums each block's part of an array with Numba: `block_sums.py correct|faulty`."""

import sys

import numpy as np
from numba import cuda, int32

BLOCK = 64


@cuda.jit
def block_sums(values, sums, wait):
    staged = cuda.shared.array(BLOCK, int32)
    staged[cuda.threadIdx.x] = values[cuda.grid(1)]  # written
    if wait:
        cuda.syncthreads()
    if cuda.threadIdx.x == 0:
        total = 0
        for i in range(BLOCK):
            total += staged[i]  # read
        sums[cuda.blockIdx.x] = total


values = cuda.to_device(np.arange(256 * BLOCK, dtype=np.int32))
sums = cuda.device_array(256, np.int64)
block_sums[256, BLOCK](values, sums, sys.argv[1] == "correct")
print(*sums.copy_to_host()[:3])
