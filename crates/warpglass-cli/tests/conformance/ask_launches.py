"""Launches that are refused, and kernels that fault."""

import ctypes as c
import struct

from ask_contexts import everyday_calls
from harness import (
    Named,
    alloc,
    ask,
    event,
    fetch,
    host,
    kernel,
    launch,
    load,
    make,
    out_any,
    out_int,
    params,
    scenario,
    start,
    stream,
    text,
)

ONE = (1, 1, 1)


def extra(data, size, keys=(1, 2)):
    buffer, length = c.create_string_buffer(data, 8192), c.c_size_t(size)
    values = {1: c.addressof(buffer), 2: c.addressof(length)}
    array = (c.c_uint64 * 5)(*(word for key in keys for word in (key, values.get(key, 0))))
    return Named(c.addressof(array), f"{size} bytes, keys {keys}", (array, buffer, length))


def config(grid, block, *attributes):
    """A CUlaunchConfig; each attribute is an id and up to three integers."""
    packed = b"".join(struct.pack("i4x3i52x", *(*each, 0, 0)[:4]) for each in attributes)
    array = text("", packed)
    whole = text("", struct.pack("7I4xQQI4x", *grid, *block, 0, 0, array, len(attributes)))
    return Named(whole, f"{grid} of {block} with {list(attributes)}", (whole, array))


@scenario(correct=True)
def launches():
    start()
    module, a = load(), alloc("a", 16)
    fill, nothing = kernel(module, "fill"), kernel(module, "nothing")
    launch(fill, a, 1, grid=(2, 1, 1), block=(2, 1, 1))
    ask("cuLaunchKernel", fill, *ONE, 3, 1, 1, 0, None, None, extra(struct.pack("QI", a, 2), 12))
    ask("cuLaunchKernelEx", config(ONE, (2, 1, 1), (8, -1), (0, 0)), fill, params(a, 3), None)
    ask("cuLaunchCooperativeKernel", fill, *ONE, *ONE, 0, None, params(a, 4))
    fetch(a)
    launch(nothing, grid=(1, 65535, 1))
    launch(nothing, block=(4, 4, 64))
    launch(nothing, shared=49152)
    launch(kernel(module, "bounded"), block=(2, 8, 8))
    launch(kernel(module, "exact"), block=(32, 2, 1))
    poke = kernel(module, "poke_shared")
    ask("cuFuncSetAttribute", poke, 8, 232448)
    launch(poke, 232444, shared=232448)
    ask("cuLaunchCooperativeKernel", nothing, 264, 1, 1, 1024, 1, 1, 0, None, None)
    ask("cuCtxSynchronize")


@scenario
def refused_launches():
    start()
    module, a = load(), alloc("a", 4096)
    fill, nothing, tiled = (kernel(module, name) for name in ("fill", "nothing", "tiled"))
    for grid in [(0, 1, 1), (1, 0, 1), (1 << 31, 1, 1), (1, 65536, 1), (1, 1, 65536)]:
        launch(nothing, grid=grid)
    for block in [(0, 1, 1), (1, 1, 0), (1025, 1, 1), (1, 1025, 1), (1, 1, 65), (33, 32, 1)]:
        launch(nothing, block=block)
    launch(nothing, block=(65536, 65536, 1))
    launch(nothing, shared=49153)
    launch(tiled, a, shared=45056)
    launch(tiled, a, shared=45057)
    ask("cuFuncSetAttribute", tiled, 8, 1000)
    launch(tiled, a, shared=1001)
    launch(kernel(module, "bounded"), block=(129, 1, 1))
    exact = kernel(module, "exact")
    for block in [(64, 1, 1), (32, 1, 1), (32, 4, 1), ONE]:
        launch(exact, block=block)
    launch(Named(0, "NULL"))
    launch(fill)
    packed = struct.pack("QI", a, 2)
    ask("cuLaunchKernel", fill, *ONE, *ONE, 0, None, params(a, 1), extra(packed, 12))
    for size in (8, 11, 13, 16, 17, 64, 8192):
        ask("cuLaunchKernel", fill, *ONE, *ONE, 0, None, None, extra(packed, size))
    for keys in [(1,), (2,), (), (2, 1), (7, 1)]:
        ask("cuLaunchKernel", fill, *ONE, *ONE, 0, None, None, extra(packed, 12, keys))
    ask("cuLaunchKernel", nothing, *ONE, *ONE, 0, None, None, extra(b"", 0))
    ask("cuLaunchCooperativeKernel", nothing, 265, 1, 1, 1024, 1, 1, 0, None, None)
    ask("cuLaunchKernelEx", config((265, 1, 1), (1024, 1, 1), (2, 1)), nothing, None, None)
    ask("cuLaunchKernelEx", config(ONE, ONE, (99, 1)), nothing, None, None)
    ask("cuLaunchKernelEx", config(ONE, ONE, (4, 1, 1, 1)), nothing, None, None)
    ask("cuLaunchKernel", fill, *ONE, *ONE, 0, None, None, extra(packed, 0))
    ask("cuLaunchKernel", nothing, *ONE, *ONE, 0, None, None, extra(packed, 1))
    ask("cuMemsetD32_v2", a, 0, 1)
    launch(kernel(module, "shape"), a)
    fetch(a, 4)
    ask("cuLaunchKernelEx", None, nothing, None, None)
    ask("cuLaunchHostFunc", None, None, None)
    ask("cuCtxSynchronize")


def fault(name, kernel_name, *values, everything=False):
    """What a fault returns, and what still works after it."""

    @scenario(name=name)
    def run():
        primary = start()
        module, a, s, e = load(), alloc("a", 64), stream("s"), event("e")
        nothing, faulty = kernel(module, "nothing"), kernel(module, kernel_name)
        pinned = make("pinned", "cuMemAllocHost_v2", 64)
        launch(faulty, *(value(a) if callable(value) else value for value in values))
        ask("cuCtxSynchronize")
        ask("cuCtxSynchronize")
        if not everything:
            return
        everyday_calls()
        launch(nothing)
        ask("cuFuncGetAttribute", out_int(), 0, nothing)
        ask("cuModuleGetFunction", out_any(), module, b"nothing")
        ask("cuMemcpyDtoH_v2", host("h"), a, 4)
        ask("cuPointerGetAttribute", out_int(), 2, a)
        ask("cuEventRecord", e, s)
        ask("cuEventQuery", e)
        ask("cuEventSynchronize", e)
        ask("cuStreamGetFlags", s, out_int())
        ask("cuEventDestroy_v2", e)
        ask("cuStreamDestroy_v2", s)
        ask("cuMemFree_v2", a)
        ask("cuMemFreeHost", pinned)
        ask("cuModuleUnload", module)
        ask("cuCtxPopCurrent_v2", None)
        ask("cuCtxPushCurrent_v2", primary)
        ask("cuDevicePrimaryCtxRetain", out_any(), 0)
        ask("cuDevicePrimaryCtxRelease_v2", 0)
        ask("cuCtxCreate_v2", out_any(), 0, 0)
        ask("cuDevicePrimaryCtxReset_v2", 0)
        ask("cuDevicePrimaryCtxRetain", out_any(), 0)
        ask("cuMemAlloc_v2", out_any(), 16)


fault("null_store", "fill", 0, 1, everything=True)
fault("misaligned_store", "fill", lambda a: a + 2, 1)
fault("shared_overrun", "poke_shared", 1 << 20)
fault("trap", "stop")
fault("assertion", "object", everything=True)


@scenario
def fault_in_a_created_context():
    ask("cuInit", 0)
    context = make("context", "cuCtxCreate_v2", 0, 0)
    module, a = load(), alloc("a", 4)
    launch(kernel(module, "stop"))
    ask("cuMemcpyDtoH_v2", host("h"), a, 4)
    ask("cuCtxDestroy_v2", context)
    make("fresh", "cuCtxCreate_v2", 0, 0)
    ask("cuMemAlloc_v2", out_any(), 16)
