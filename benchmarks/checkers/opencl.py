"""Runs kernels.cl on one named OpenCL platform."""

import ctypes as c
import ctypes.util
from collections.abc import Callable
from pathlib import Path

from workloads import Problem

PLATFORM_NAME = 0x0902
ANY_DEVICE = c.c_uint64(0xFFFFFFFF)
READ_WRITE = c.c_uint64(1)
POCL = "Portable Computing Language"


def library() -> c.CDLL:
    """The process's own symbols, so that Oclgrind, which is preloaded, wins over the loader."""
    if loader := ctypes.util.find_library("OpenCL"):
        c.CDLL(loader, c.RTLD_GLOBAL)
    return c.CDLL(None)


def platforms() -> dict[str, c.c_void_p]:
    api, handles, count = library(), (c.c_void_p * 16)(), c.c_uint()
    if not hasattr(api, "clGetPlatformIDs") or api.clGetPlatformIDs(16, handles, c.byref(count)):
        return {}
    found = {}
    for handle in map(c.c_void_p, handles[: count.value]):
        name = c.create_string_buffer(256)
        api.clGetPlatformInfo(handle, PLATFORM_NAME, c.c_size_t(len(name)), name, None)
        found[name.value.decode()] = handle
    return found


class OpenCl:
    def __init__(self, platform: str) -> None:
        self.api, device = library(), c.c_void_p()
        self.call("clGetDeviceIDs", platforms()[platform], ANY_DEVICE, 1, c.byref(device), None)
        self.context = self.create("clCreateContext", None, 1, c.byref(device), None, None)
        self.queue = self.create("clCreateCommandQueue", self.context, device, c.c_uint64(0))
        text = c.c_char_p(Path(__file__).with_name("kernels.cl").read_bytes())
        self.program = self.create(
            "clCreateProgramWithSource", self.context, 1, c.byref(text), None
        )
        options = b"" if platform == POCL else b"-DUNROLL_PRODUCTS"
        self.call("clBuildProgram", self.program, 1, c.byref(device), options, None, None)

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self.api, name)(*arguments):
            raise SystemExit(f"{name} returned {status}")

    def create(self, name: str, *arguments: object) -> c.c_void_p:
        function, status = getattr(self.api, name), c.c_int()
        function.restype = c.c_void_p
        handle = function(*arguments, c.byref(status))
        if status.value:
            raise SystemExit(f"{name} returned {status.value}")
        return c.c_void_p(handle)

    def allocate(self, size: int) -> c.c_void_p:
        return self.create("clCreateBuffer", self.context, READ_WRITE, c.c_size_t(size), None)

    def free(self, buffer: c.c_void_p) -> None:
        self.call("clReleaseMemObject", buffer)

    def write(self, buffer: c.c_void_p, data: bytes) -> None:
        span = c.c_size_t(0), c.c_size_t(len(data))
        self.call("clEnqueueWriteBuffer", self.queue, buffer, 1, *span, data, 0, None, None)

    def read(self, buffer: c.c_void_p, size: int) -> bytes:
        span, data = (c.c_size_t(0), c.c_size_t(size)), c.create_string_buffer(size)
        self.call("clEnqueueReadBuffer", self.queue, buffer, 1, *span, data, 0, None, None)
        return data.raw

    def bind(self, problem: Problem, buffers: list[c.c_void_p]) -> Callable[[], None]:
        kernel = self.create("clCreateKernel", self.program, problem.kernel.encode())
        values: list[c.c_void_p | c.c_int] = [*buffers, c.c_int(problem.n)]
        for index, value in enumerate(values):
            self.call("clSetKernelArg", kernel, index, c.c_size_t(c.sizeof(value)), c.byref(value))
        (columns, rows), (width, height) = problem.grid, problem.block
        shape = (c.c_size_t * 2)(columns * width, rows * height), (c.c_size_t * 2)(width, height)
        return lambda: self.call(
            "clEnqueueNDRangeKernel", self.queue, kernel, 2, None, *shape, 0, None, None
        )

    def finish(self) -> None:
        self.call("clFinish", self.queue)
