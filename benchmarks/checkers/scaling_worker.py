"""Runs one case of scaling.py in a fresh process, and prints its time and memory as JSON."""

import ctypes as c
import json
import re
import sys
import time
from dataclasses import replace
from pathlib import Path

from cuda_driver import Cuda, compile_kernels
from workloads import PERIOD, floats, saxpy

# Data moves a whole number of periods at a time, so the host holds no copy that would count.
CHUNK = PERIOD * 1024


def peak_resident_bytes() -> int:
    found = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) * 1024


def elements(cuda: Cuda, kernel: str, n: int) -> float:
    chunk = saxpy(CHUNK)
    spans = [(4 * start, 4 * min(CHUNK, n - start)) for start in range(0, n, CHUNK)]
    buffers = [cuda.allocate(4 * n) for _ in chunk.buffers]
    for buffer, data in zip(buffers, chunk.buffers, strict=True):
        for offset, size in spans:
            cuda.write(buffer + offset, data[:size])
    launch = cuda.bind(replace(chunk, kernel=kernel, n=n, grid=(-(-n // 256), 1)), buffers)
    start = time.perf_counter()
    launch()
    cuda.finish()
    seconds = time.perf_counter() - start
    if any(cuda.read(buffers[-1] + offset, size) != chunk.answer[:size] for offset, size in spans):
        raise SystemExit(f"{kernel} gave a wrong answer")
    for buffer in buffers:
        cuda.free(buffer)
    return seconds


def launches(cuda: Cuda, count: int) -> float:
    """Small launches with no synchronisation between them, so that any history piles up."""
    x, y = cuda.allocate(4 * 256), cuda.allocate(4 * 256)
    cuda.write(x, floats([1] * 256))
    cuda.write(y, floats(range(256)))
    launch = cuda.bind(saxpy(256), [x, y])
    start = time.perf_counter()
    for _ in range(count):
        launch()
    cuda.finish()
    seconds = time.perf_counter() - start
    if cuda.read(y, 4 * 256) != floats(3 * count + i for i in range(256)):
        raise SystemExit("the launches gave a wrong answer")
    cuda.free(x)
    cuda.free(y)
    return seconds


def streams(cuda: Cuda, count: int) -> float:
    """Each gets a launch on memory of its own, and all are live at once."""
    x = cuda.allocate(4 * 256)
    cuda.write(x, floats([1] * 256))
    outputs = [cuda.allocate(4 * 256) for _ in range(count)]
    for y in outputs:
        cuda.write(y, floats(range(256)))
    start, handles = time.perf_counter(), [c.c_void_p() for _ in outputs]
    problem = saxpy(256)
    for y, stream in zip(outputs, handles, strict=True):
        cuda.call("cuStreamCreate", c.byref(stream), 1)
        cuda.bind(problem, [x, y], stream)()
    for stream in handles:
        cuda.call("cuStreamSynchronize", stream)
    return time.perf_counter() - start


def kernels(cuda: Cuda, count: int) -> float:
    """One module, each of whose kernels is looked up and launched."""
    entries = "".join(f".entry k{index}() {{ ret; }}\n" for index in range(count))
    ptx = f".version 8.0 .target sm_90 .address_size 64\n{entries}".encode()
    start, module, function = time.perf_counter(), c.c_void_p(), c.c_void_p()
    cuda.call("cuModuleLoadData", c.byref(module), ptx)
    for index in range(count):
        cuda.call("cuModuleGetFunction", c.byref(function), module, f"k{index}".encode())
        cuda.call("cuLaunchKernel", function, *[1] * 6, 0, None, None, None)
    cuda.finish()
    return time.perf_counter() - start


def main() -> None:
    case = sys.argv[1]
    if case == "compile":
        print(json.dumps(compile_kernels().decode()))
        return
    # The PTX comes from another process, as NVRTC's memory is not the virtual GPU's.
    cuda, n = Cuda(Path(sys.argv[2]).read_bytes()), int(sys.argv[3])
    idle = peak_resident_bytes()
    counted = {"launches": launches, "streams": streams, "kernels": kernels}
    seconds = counted[case](cuda, n) if case in counted else elements(cuda, case, n)
    print(json.dumps({"seconds": seconds, "idle": idle, "peak": peak_resident_bytes()}))


if __name__ == "__main__":
    main()
