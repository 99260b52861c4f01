"""Initialisation, error names, devices, contexts and entry point look-up."""

import ctypes as c
import os
import threading

from harness import (
    Named,
    Out,
    alloc,
    ask,
    cuda,
    event,
    host,
    kernel,
    kernels_ptx,
    launch,
    load,
    make,
    note,
    out_any,
    out_int,
    out_known,
    out_size,
    out_text,
    scenario,
    start,
    stream,
)


def everyday_calls():
    """One call of each family, to see which of them need what."""
    ask("cuDriverGetVersion", out_int())
    ask("cuInit", 1)
    ask("cuDeviceGetCount", out_int())
    ask("cuDeviceGet", out_int(), 0)
    ask("cuDeviceGetAttribute", out_int(), 1, 0)
    ask("cuDevicePrimaryCtxGetState", 0, out_int(), out_int())
    ask("cuDeviceGetDefaultMemPool", out_any(), 0)
    ask("cuCtxGetCurrent", out_known())
    ask("cuCtxGetDevice", out_int())
    ask("cuCtxGetFlags", out_int())
    ask("cuCtxGetApiVersion", None, out_int())
    ask("cuCtxGetLimit", out_size(), 0)
    ask("cuCtxGetCacheConfig", out_int())
    ask("cuCtxGetStreamPriorityRange", out_int(), out_int())
    ask("cuCtxSynchronize")
    ask("cuMemGetInfo_v2", out_any(), out_any())
    ask("cuMemAlloc_v2", out_any(), 16)
    ask("cuMemAlloc_v2", out_any(), 0)
    ask("cuMemAllocAsync", out_any(), 16, None)
    ask("cuMemAllocHost_v2", out_any(), 16)
    ask("cuMemAllocManaged", out_any(), 16, 1)
    ask("cuMemFree_v2", 0)
    ask("cuMemFreeHost", None)
    ask("cuMemcpyHtoD_v2", 0, None, 0)
    ask("cuMemsetD8_v2", 0, 0, 0)
    ask("cuPointerGetAttribute", out_int(), 2, host("pageable"))
    ask("cuModuleGetLoadingMode", out_int())
    ask("cuModuleLoadData", out_any(), kernels_ptx())
    ask("cuStreamCreate", out_any(), 0)
    ask("cuStreamQuery", None)
    ask("cuStreamSynchronize", None)
    ask("cuEventCreate", out_any(), 0)
    ask("cuLaunchKernel", None, 1, 1, 1, 1, 1, 1, 0, None, None, None)
    ask("cuGraphCreate", out_any(), 0)
    ask("cuProfilerStart")


@scenario
def before_init():
    everyday_calls()
    ask("cuCtxSetCurrent", None)
    ask("cuDevicePrimaryCtxRetain", out_any(), 0)
    ask("cuDriverGetVersion", None)


@scenario
def without_context():
    ask("cuInit", 0)
    ask("cuInit", 0)
    everyday_calls()
    ask("cuCtxPopCurrent_v2", out_known())
    ask("cuCtxPushCurrent_v2", None)
    ask("cuCtxSetCurrent", None)
    ask("cuCtxDestroy_v2", None)
    ask("cuDevicePrimaryCtxRelease_v2", 0)
    ask("cuDevicePrimaryCtxReset_v2", 0)


@scenario
def forked_child():
    start()
    if child := os.fork():
        os.waitpid(child, 0)
        ask("cuMemAlloc_v2", out_any(), 16)
    else:
        ask("cuInit", 0)
        everyday_calls()
        os._exit(0)


@scenario(correct=True)
def error_names():
    unknown = []
    for code in range(1001):
        name, words = c.c_char_p(), c.c_char_p()
        if cuda.cuGetErrorName(code, c.byref(name)) == 0:
            cuda.cuGetErrorString(code, c.byref(words))
            note(f"error {code}", f"{name.value.decode()}, described: {bool(words.value)}")
        else:
            unknown.append(code)
    note("codes up to 1000 with no name", len(unknown))
    for function in ("cuGetErrorName", "cuGetErrorString"):
        stale = out_text()
        stale.cell.value = b"stale"
        ask(function, 12345, stale)
        note("left behind", stale.cell.value)


@scenario(correct=True)
def device():
    ask("cuInit", 0)
    ask("cuDeviceGetName", Out(c.c_char * 256), 256, 0)
    ask("cuDeviceGetName", Out(c.c_char * 256), 7, 0)
    ask("cuDeviceTotalMem_v2", out_size(), 0)
    ask("cuDeviceComputeCapability", out_int(), out_int(), 0)
    ask("cuDeviceGetProperties", Out(c.c_int * 14, lambda v: str(list(v))), 0)
    ask("cuDeviceGetUuid", out_any(), 0)
    ask("cuDeviceGetUuid_v2", out_any(), 0)
    ask("cuDeviceGetLuid", out_any(), out_any(), 0)
    bus = Out(c.c_char * 32, lambda text: f"{len(text)} characters")
    ask("cuDeviceGetPCIBusId", bus, 32, 0)
    ask("cuDeviceGetByPCIBusId", out_int(), Named(c.addressof(bus.cell), "its own"))
    ask("cuDeviceGetByPCIBusId", out_int(), b"0000:fe:1f.0")
    ask("cuDeviceCanAccessPeer", out_int(), 0, 0)
    ask("cuDeviceGetExecAffinitySupport", out_int(), 0, 0)
    for attribute in range(152):
        ask("cuDeviceGetAttribute", out_int(), attribute, 0)
    for ordinal in (1, -1):
        ask("cuDeviceGet", out_int(), ordinal)


@scenario
def device_misuse():
    ask("cuInit", 0)
    ask("cuDeviceGet", None, 0)
    ask("cuDeviceGetCount", None)
    ask("cuDeviceGetName", None, 16, 0)
    ask("cuDeviceGetName", out_any(), 16, 1)
    ask("cuDeviceGetAttribute", None, 1, 0)
    ask("cuDeviceGetAttribute", out_int(), 1, 1)
    ask("cuDeviceTotalMem_v2", out_size(), 1)
    ask("cuDeviceGetPCIBusId", out_any(), 4, 0)
    ask("cuDeviceGetByPCIBusId", out_int(), b"nonsense")
    ask("cuDeviceCanAccessPeer", out_int(), 0, 1)
    ask("cuDeviceGetP2PAttribute", out_int(), 1, 0, 0)
    ask("cuDevicePrimaryCtxRetain", out_any(), 1)
    ask("cuDevicePrimaryCtxRetain", None, 0)
    ask("cuDevicePrimaryCtxSetFlags_v2", 0, 3)
    ask("cuDevicePrimaryCtxSetFlags_v2", 0, 0x100)
    ask("cuCtxCreate_v2", out_any(), 3, 0)
    ask("cuCtxCreate_v2", out_any(), 0x100, 0)
    ask("cuCtxCreate_v2", out_any(), 0, 1)
    ask("cuCtxCreate_v2", None, 0, 0)


@scenario
def primary_context():
    ask("cuInit", 0)
    ask("cuDevicePrimaryCtxSetFlags_v2", 0, 4)
    ask("cuDevicePrimaryCtxGetState", 0, out_int(), out_int())
    primary = make("primary", "cuDevicePrimaryCtxRetain", 0)
    ask("cuCtxGetCurrent", out_known())
    ask("cuDevicePrimaryCtxRetain", out_known(), 0)
    ask("cuDevicePrimaryCtxGetState", 0, out_int(), out_int())
    ask("cuCtxSetCurrent", primary)
    ask("cuCtxGetFlags", out_int())
    ask("cuDevicePrimaryCtxSetFlags_v2", 0, 1)
    ask("cuDevicePrimaryCtxSetFlags", 0, 2)
    ask("cuCtxGetFlags", out_int())
    ask("cuCtxSetFlags", 2)
    ask("cuCtxGetFlags", out_int())
    a = alloc("a", 64)
    ask("cuCtxDestroy_v2", primary)
    ask("cuDevicePrimaryCtxRelease_v2", 0)
    ask("cuMemsetD8_v2", a, 0, 64)
    ask("cuDevicePrimaryCtxRelease_v2", 0)
    ask("cuDevicePrimaryCtxGetState", 0, out_int(), out_int())
    everyday_calls()
    ask("cuDevicePrimaryCtxRelease_v2", 0)
    ask("cuCtxSetCurrent", primary)
    ask("cuDevicePrimaryCtxRetain", out_known(), 0)
    ask("cuMemFree_v2", a)
    b = alloc("b", 64)
    ask("cuDevicePrimaryCtxReset_v2", 0)
    ask("cuDevicePrimaryCtxGetState", 0, out_int(), out_int())
    ask("cuCtxGetCurrent", out_known())
    ask("cuMemFree_v2", b)
    ask("cuMemAlloc_v2", out_any(), 16)
    ask("cuDevicePrimaryCtxRelease_v2", 0)
    ask("cuDevicePrimaryCtxRelease_v2", 0)


@scenario(correct=True)
def context_stack():
    ask("cuInit", 0)
    first = make("first", "cuCtxCreate_v2", 0, 0)
    second = make("second", "cuCtxCreate_v4", None, 4, 0)
    ask("cuCtxGetCurrent", out_known())
    ask("cuCtxGetFlags", out_int())
    ask("cuCtxGetApiVersion", first, out_int())
    ask("cuCtxGetId", first, out_any())
    ask("cuCtxGetDevice_v2", out_int(), first)
    ask("cuCtxSynchronize_v2", first)
    thread = threading.Thread(target=ask, args=("cuCtxGetCurrent", out_known()))
    thread.start()
    thread.join()
    ask("cuCtxPopCurrent_v2", out_known())
    ask("cuCtxPushCurrent_v2", first)
    ask("cuCtxSetCurrent", second)
    ask("cuCtxPopCurrent_v2", None)
    ask("cuCtxGetCurrent", out_known())
    ask("cuCtxPushCurrent_v2", second)
    ask("cuCtxSetCurrent", None)
    ask("cuCtxGetCurrent", out_known())
    ask("cuCtxPushCurrent_v2", second)
    ask("cuCtxDestroy_v2", second)
    ask("cuCtxGetCurrent", out_known())
    ask("cuCtxDestroy_v2", first)
    ask("cuCtxGetCurrent", out_known())
    ask("cuCtxGetDevice", out_int())


@scenario
def attached_context():
    primary = start()
    ask("cuCtxDetach", primary)
    context = make("context", "cuCtxCreate_v2", 0, 0)
    ask("cuCtxAttach", out_known(), 1)
    ask("cuCtxAttach", out_known(), 0)
    for _ in range(2):
        ask("cuCtxDetach", context)
        ask("cuCtxGetCurrent", out_known())


@scenario
def two_contexts():
    primary = start()
    fill, a, b = kernel(load(), "fill"), alloc("a", 64), alloc("b", 64)
    s, e = stream("s"), event("e")
    other = make("other", "cuCtxCreate_v2", 0, 0)
    there, t = alloc("there", 64), stream("t")
    ask("cuPointerGetAttribute", out_known(), 1, a)
    ask("cuMemsetD8_v2", a, 1, 64)
    ask("cuMemcpyDtoD_v2", there, a, 64)
    ask("cuMemcpyPeer", there, other, a, primary, 64)
    ask("cuMemcpyDtoH_v2", host("pageable"), a, 64)
    launch(fill, a, 1)
    launch(fill, a, 1, on=s)
    ask("cuEventRecord", e, t)
    ask("cuEventRecord", e, s)
    ask("cuStreamWaitEvent", t, e, 0)
    ask("cuStreamSynchronize", s)
    ask("cuStreamGetCtx", s, out_known())
    ask("cuCtxEnablePeerAccess", primary, 0)
    ask("cuCtxDisablePeerAccess", primary)
    ask("cuMemFree_v2", b)
    ask("cuCtxDestroy_v2", other)
    ask("cuMemFree_v2", there)
    ask("cuCtxPopCurrent_v2", out_known())
    ask("cuStreamSynchronize", s)
    ask("cuEventQuery", e)
    ask("cuEventRecord", e, s)
    ask("cuMemcpyHtoD_v2", a, host("pageable"), 64)
    ask("cuStreamDestroy_v2", s)
    ask("cuEventDestroy_v2", e)
    ask("cuMemFree_v2", a)


@scenario
def what_outlives_a_context():
    primary = start()
    other = make("other", "cuCtxCreate_v2", 0, 0)
    pooled = make("pooled", "cuMemAllocAsync", 64, None)
    managed = make("managed", "cuMemAllocManaged", 64, 1)
    pinned = make("pinned", "cuMemHostAlloc", 64, 1)
    registered = host("registered")
    ask("cuMemHostRegister_v2", registered, 64, 0)
    ask("cuCtxSynchronize")
    ask("cuCtxDestroy_v2", other)
    for address in (pooled, managed, pinned, registered):
        ask("cuPointerGetAttribute", out_int(), 2, address)
    a = alloc("a", 64)
    ask("cuCtxSetCurrent", None)
    ask("cuMemGetAddressRange_v2", out_known(), out_size(), a)
    ask("cuCtxSetCurrent", primary)
    module = load()
    fill = kernel(module, "fill")
    s = stream("s")
    ask("cuCtxSetCurrent", None)
    ask("cuModuleGetFunction", out_known(), module, b"fill")
    ask("cuModuleGetGlobal_v2", out_any(), out_size(), module, b"table")
    ask("cuFuncGetAttribute", out_int(), 0, fill)
    launch(fill, a, 1, on=s)
    ask("cuMemsetD8Async", a, 0, 64, s)
    ask("cuModuleUnload", module)


@scenario
def destroyed_context():
    ask("cuInit", 0)
    context = make("context", "cuCtxCreate_v2", 0, 0)
    thread = threading.Thread(target=ask, args=("cuCtxDestroy_v2", context))
    thread.start()
    thread.join()
    ask("cuCtxGetCurrent", out_known())
    ask("cuMemAlloc_v2", out_any(), 16)
    ask("cuCtxSynchronize")
    ask("cuCtxDestroy_v2", context)


@scenario
def limits():
    start()
    for limit in range(12):
        ask("cuCtxGetLimit", out_size(), limit)
    for limit, value in [
        *[(0, size) for size in (4096, 1001, 0, 1 << 30)],
        *[(1, size) for size in (1 << 24, 1000)],
        *[(2, size) for size in (1 << 25, 1000)],
        (3, 4),
        (4, 4096),
        (5, 32),
        (5, 256),
        (6, 0),
        (7, 0),
        (99, 0),
    ]:
        ask("cuCtxSetLimit", limit, value)
        ask("cuCtxGetLimit", out_size(), limit)
    for family in ("CacheConfig", "SharedMemConfig"):
        ask(f"cuCtxGet{family}", out_int())
        for value in (2, 9):
            ask(f"cuCtxSet{family}", value)
            ask(f"cuCtxGet{family}", out_int())
    ask("cuCtxGetStreamPriorityRange", None, None)
    ask("cuCtxResetPersistingL2Cache")
    ask("cuCtxGetCurrent", None)


@scenario(correct=True)
def entry_points():
    def symbol(name):
        def show(address):
            for version in ("", "_v2", "_v3", "_v4"):
                for suffix in ("", "_ptsz", "_ptds"):
                    export = getattr(cuda, name + version + suffix, None)
                    if export and c.cast(export, c.c_void_p).value == address:
                        return name + version + suffix
            return "other" if address else "NULL"

        return Out(c.c_uint64, show)

    for name, version, flags in [
        ("cuInit", 13000, 0),
        ("cuInit", 1000, 0),
        ("cuInit", 99000, 0),
        ("cuInit", 13000, 7),
        ("cuMemAlloc", 2000, 0),
        ("cuMemAlloc", 12000, 0),
        ("cuMemAlloc", 12000, 2),
        ("cuMemAlloc_v2", 12000, 0),
        ("cuMemAllocAsync", 11000, 0),
        ("cuMemcpyHtoD", 12000, 1),
        ("cuMemcpyHtoD", 12000, 2),
        ("cuMemcpyHtoD", 6000, 2),
        ("cuLaunchKernel", 12000, 2),
        *[("cuCtxCreate", version, 0) for version in (11000, 12000, 13000)],
        *[("cuCtxSynchronize", version, 0) for version in (12090, 13000)],
        *[("cuGetProcAddress", version, 0) for version in (11030, 12000)],
        ("cuGraphInstantiate", 13000, 0),
        ("cuArrayCreate", 13000, 0),
        ("cuNoSuchThing", 13000, 0),
    ]:
        ask("cuGetProcAddress_v2", name.encode(), symbol(name), version, flags, out_int())
    ask("cuGetProcAddress_v2", b"cuNoSuchThing", out_known(), 13000, 0, None)
    ask("cuGetProcAddress", b"cuNoSuchThing", out_known(), 11030, 0)
    ask("cuGetProcAddress", b"cuInit", symbol("cuInit"), 11030, 0)
