"""Runs kernels.cu through the CUDA driver API, which `warpglass run` supplies."""

import ctypes as c
import os
from collections.abc import Callable
from pathlib import Path

from workloads import Problem


def compile_kernels() -> bytes:
    path = Path(__file__).with_name("kernels.cu")
    try:
        nvrtc = c.CDLL("libnvrtc.so.13")
    except OSError:
        raise SystemExit("NVRTC 13 is missing; run `warpglass setup`") from None
    program, size = c.c_void_p(), c.c_size_t()
    nvrtc.nvrtcCreateProgram(c.byref(program), path.read_bytes(), os.fsencode(path), 0, None, None)
    if nvrtc.nvrtcCompileProgram(program, 2, (c.c_char_p * 2)(b"-arch=compute_90", b"-lineinfo")):
        nvrtc.nvrtcGetProgramLogSize(program, c.byref(size))
        log = c.create_string_buffer(size.value)
        nvrtc.nvrtcGetProgramLog(program, log)
        raise SystemExit(log.value.decode())
    nvrtc.nvrtcGetPTXSize(program, c.byref(size))
    ptx = c.create_string_buffer(size.value)
    nvrtc.nvrtcGetPTX(program, ptx)
    return ptx.value


class Cuda:
    def __init__(self, ptx: bytes) -> None:
        self.driver = c.CDLL("libcuda.so.1")
        context, self.module = c.c_void_p(), c.c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", c.byref(context), 0)
        self.call("cuCtxSetCurrent", context)
        self.call("cuModuleLoadData", c.byref(self.module), ptx)

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self.driver, name)(*arguments):
            raise SystemExit(f"{name} returned {status}")

    def allocate(self, size: int) -> int:
        address = c.c_uint64()
        self.call("cuMemAlloc_v2", c.byref(address), c.c_size_t(size))
        return address.value

    def free(self, buffer: int) -> None:
        self.call("cuMemFree_v2", c.c_uint64(buffer))

    def write(self, buffer: int, data: bytes) -> None:
        self.call("cuMemcpyHtoD_v2", c.c_uint64(buffer), data, c.c_size_t(len(data)))
        self.finish()

    def read(self, buffer: int, size: int) -> bytes:
        data = c.create_string_buffer(size)
        self.call("cuMemcpyDtoH_v2", data, c.c_uint64(buffer), c.c_size_t(size))
        return data.raw

    def bind(
        self, problem: Problem, buffers: list[int], stream: c.c_void_p | None = None
    ) -> Callable[[], None]:
        function = c.c_void_p()
        self.call("cuModuleGetFunction", c.byref(function), self.module, problem.kernel.encode())
        # Each argument is read from the low end of its word.
        words = [c.pointer(c.c_uint64(word)) for word in (*buffers, problem.n)]
        slots = (c.POINTER(c.c_uint64) * len(words))(*words)
        shape = (*problem.grid, 1, *problem.block, 1)
        return lambda: self.call("cuLaunchKernel", function, *shape, 0, stream, slots, None)

    def finish(self) -> None:
        self.call("cuCtxSynchronize")
