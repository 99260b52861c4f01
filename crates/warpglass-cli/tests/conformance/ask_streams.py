"""Streams, events, host functions, capture and graphs."""

import ctypes as c
import struct

from harness import (
    Named,
    Out,
    alloc,
    ask,
    callback,
    cuda,
    error_name,
    event,
    fetch,
    host,
    kernel,
    kernels_ptx,
    launch,
    load,
    make,
    name_of,
    note,
    out_any,
    out_int,
    out_known,
    out_size,
    peek,
    pointer,
    scenario,
    start,
    stream,
    text,
)

LEGACY, PER_THREAD = Named(1, "LEGACY"), Named(2, "PER_THREAD")


def elapsed():
    return Out(c.c_float, lambda ms: "negative" if ms < 0 else "not negative")


@scenario(correct=True)
def streams():
    start()
    streams = [None, LEGACY, PER_THREAD, stream("blocking"), stream("free", 1)]
    for priority in (-100, -2, 7):
        streams.append(make(f"at{priority}", "cuStreamCreateWithPriority", 0, priority))
    for s in streams:
        ask("cuStreamGetFlags", s, out_int())
        ask("cuStreamGetPriority", s, out_int())
        ask("cuStreamGetCtx", s, out_known())
        ask("cuStreamGetDevice", s, out_int())
        ask("cuStreamGetId", s, out_any())
        ask("cuStreamIsCapturing", s, out_int())
        ask("cuStreamSynchronize", s)
        ask("cuStreamQuery", s)
    s, seen = streams[3], []
    plain = callback(seen.append, c.c_size_t)
    full = callback(
        lambda *a: seen.append((name_of(a[0]), *a[1:])), c.c_size_t, c.c_int, c.c_size_t
    )
    ask("cuLaunchHostFunc", s, plain, 11)
    ask("cuStreamAddCallback", s, full, 12, 0)
    ask("cuStreamSynchronize", s)
    note("the callbacks saw", seen)
    a = alloc("a", 16)
    ask("cuMemsetD8Async", a, 0, 16, s)
    ask("cuStreamWriteValue32_v2", s, a, 7, 0)
    ask("cuStreamWriteValue64_v2", s, a + 8, 9, 0)
    ask("cuStreamSynchronize", s)
    fetch(a)
    # Each of these holds already, or the stream would wait for ever.
    ask("cuStreamWaitValue32_v2", s, a, 7, 1)
    ask("cuStreamWaitValue64_v2", s, a + 8, 8, 0)
    ask("cuStreamSynchronize", s)
    ask("cuStreamDestroy_v2", s)


@scenario
def stream_attributes():
    start()
    s, t = stream("s"), stream("t")
    for attribute in (0, 1, 2, 3, 4, 8, 9, 10, 99):
        ask("cuStreamGetAttribute", s, attribute, Out(c.c_ubyte * 64, lambda v: bytes(v)[:4].hex()))
    for attribute, value in [(3, 4), (3, 9), (8, -2), (8, -99), (10, 1), (10, 7), (9, 0), (2, 1)]:
        ask("cuStreamSetAttribute", s, attribute, pointer((c.c_int * 16)(value), f"&{value}"))
        ask("cuStreamGetAttribute", s, attribute, Out(c.c_int * 16, lambda v: str(v[0])))
    window = text("a window", struct.pack("QQfii36x", alloc("a", 64), 64, 0.5, 2, 1))
    ask("cuStreamSetAttribute", s, 1, window)
    ask("cuStreamGetPriority", s, out_int())
    ask("cuStreamCopyAttributes", t, s)
    ask("cuStreamGetAttribute", t, 1, Out(c.c_int * 16, lambda v: str(v[2:7])))
    ask("cuStreamGetAttribute", t, 3, Out(c.c_int * 16, lambda v: str(v[0])))
    ask("cuStreamGetPriority", t, out_int())


@scenario(correct=True)
def events():
    primary = start()
    s, first, second = stream("s"), event("first"), event("second", 1)
    ask("cuEventQuery", first)
    ask("cuEventSynchronize", first)
    ask("cuStreamWaitEvent", s, first, 0)
    ask("cuEventRecord", first, s)
    launch(kernel(load(), "nothing"), on=s)
    ask("cuEventRecordWithFlags", second, s, 0)
    ask("cuEventSynchronize", second)
    ask("cuEventQuery", first)
    ask("cuEventElapsedTime", elapsed(), first, second)
    ask("cuEventElapsedTime_v2", elapsed(), second, first)
    ask("cuEventElapsedTime_v2", elapsed(), first, first)
    ask("cuStreamDestroy_v2", s)
    ask("cuEventQuery", second)
    ask("cuCtxRecordEvent", primary, first)
    ask("cuCtxWaitEvent", primary, first)
    ask("cuEventSynchronize", first)
    ask("cuEventElapsedTime", elapsed(), second, first)
    ask("cuEventDestroy_v2", first)


@scenario
def stream_and_event_misuse():
    start()
    ask("cuStreamCreate", out_any(), 2)
    ask("cuStreamCreate", None, 0)
    for flags in (4, 6, 8):
        ask("cuEventCreate", out_any(), flags)
    s, timed, untimed, fresh = stream("s"), event("timed"), event("untimed", 2), event("fresh")
    ask("cuEventRecord", timed, s)
    ask("cuEventRecord", untimed, s)
    ask("cuStreamSynchronize", s)
    for other in (untimed, fresh, None):
        ask("cuEventElapsedTime", elapsed(), timed, other)
    ask("cuEventElapsedTime", None, timed, timed)
    for flags in (1, 2):
        ask("cuStreamWaitEvent", s, timed, flags)
        ask("cuEventRecordWithFlags", timed, s, flags)
    ask("cuStreamWaitEvent", s, None, 0)
    ask("cuEventRecord", None, s)
    for function in ("cuEventQuery", "cuEventSynchronize", "cuEventDestroy_v2"):
        ask(function, None)
    ask("cuStreamGetFlags", s, None)
    ask("cuStreamAddCallback", s, None, None, 0)
    seen = []
    for special in (None, LEGACY, PER_THREAD):
        ask("cuStreamDestroy_v2", special)
    allocate = callback(
        lambda _: seen.append(error_name(cuda.cuMemAlloc_v2(c.byref(c.c_uint64()), c.c_size_t(8)))),
        c.c_void_p,
    )
    ask("cuStreamAddCallback", s, allocate, None, 1)
    ask("cuLaunchHostFunc", s, allocate, None)
    ask("cuStreamSynchronize", s)
    note("an allocation inside a host function", seen)


@scenario
def destroyed_event():
    start()
    e = event("e")
    ask("cuEventDestroy_v2", e)
    ask("cuEventRecord", e, None)
    ask("cuEventDestroy_v2", e)


@scenario(correct=True)
def capture():
    start()
    module, a, s, t, e = load(), alloc("a", 16), stream("s"), stream("t"), event("e", 2)
    gather, pinned = kernel(module, "gather"), make("pinned", "cuMemAllocHost_v2", 16)
    ask("cuMemsetD8_v2", a, 0, 16)
    ask("cuCtxSynchronize")
    calls = []
    count = callback(calls.append, c.c_size_t)
    ask("cuStreamBeginCapture_v2", s, 0)
    ask("cuStreamIsCapturing", s, out_int())
    launch(gather, a, on=s)
    ask("cuEventRecord", e, s)
    ask("cuStreamWaitEvent", t, e, 0)
    ask("cuStreamGetCaptureInfo_v2", t, out_int(), out_any(), None, None, None)
    ask("cuMemsetD32Async", a + 4, 5, 1, t)
    ask("cuEventRecord", e, t)
    ask("cuStreamWaitEvent", s, e, 0)
    ask("cuMemcpyDtoHAsync_v2", pinned, a, 16, s)
    ask("cuLaunchHostFunc", s, count, 1)
    graph = make("graph", "cuStreamEndCapture", s, at=1)
    ask("cuStreamIsCapturing", t, out_int())
    ask("cuGraphGetNodes", graph, None, out_size())
    fetch(a)
    executable = make("executable", "cuGraphInstantiateWithFlags", graph, 0)
    ask("cuGraphDestroy", graph)
    ask("cuGraphUpload", executable, s)
    ask("cuGraphLaunch", executable, s)
    ask("cuGraphLaunch", executable, None)
    ask("cuCtxSynchronize")
    peek(pinned)
    note("calls of the host function", len(calls))
    ask("cuGraphExecDestroy", executable)

    ask("cuStreamBeginCapture_v2", s, 1)
    scratch = make("scratch", "cuMemAllocAsync", 16, s)
    ask("cuMemsetD32Async", scratch, 8, 4, s)
    ask("cuMemcpyDtoDAsync_v2", a, scratch, 16, s)
    ask("cuMemFreeAsync", scratch, s)
    graph = make("graph", "cuStreamEndCapture", s, at=1)
    executable = make("executable", "cuGraphInstantiateWithFlags", graph, 0)
    ask("cuGraphLaunch", executable, s)
    ask("cuGraphLaunch", executable, s)
    fetch(a)

    ask("cuStreamBeginCapture_v2", s, 1)
    kept = make("kept", "cuMemAllocAsync", 16, s)
    ask("cuMemsetD32Async", kept, 6, 4, s)
    graph = make("graph", "cuStreamEndCapture", s, at=1)
    executable = make("executable", "cuGraphInstantiateWithFlags", graph, 0)
    for _ in range(2):
        ask("cuGraphLaunch", executable, s)
        fetch(kept)
        ask("cuMemFreeAsync", kept, s)


@scenario
def capture_misuse():
    start()
    nothing, a, h = kernel(load(), "nothing"), alloc("a", 16), host("h")
    s, t, e, outside = stream("s"), stream("t", 1), event("e"), event("outside")
    ask("cuEventRecord", outside, t)
    ask("cuStreamBeginCapture_v2", None, 0)
    ask("cuStreamBeginCapture_v2", s, 9)
    ask("cuStreamEndCapture", s, out_any())
    ask("cuGraphLaunch", None, s)
    ask("cuGraphDestroy", None)
    ask("cuGraphExecDestroy", None)
    ask("cuGraphInstantiateWithFlags", out_any(), None, 0)

    def fork():
        ask("cuEventRecord", e, s)
        ask("cuStreamWaitEvent", t, e, 0)

    for mode, mistake in [
        (0, lambda: ask("cuStreamBeginCapture_v2", s, 0)),
        (0, lambda: ask("cuStreamSynchronize", s)),
        (0, lambda: ask("cuStreamQuery", s)),
        (0, lambda: ask("cuStreamSynchronize", t)),
        (2, lambda: ask("cuStreamSynchronize", t)),
        (0, lambda: ask("cuCtxSynchronize")),
        (2, lambda: ask("cuCtxSynchronize")),
        (0, lambda: ask("cuMemAlloc_v2", out_any(), 16)),
        (2, lambda: ask("cuMemAlloc_v2", out_any(), 16)),
        (0, lambda: ask("cuMemAllocHost_v2", out_any(), 16)),
        (0, lambda: ask("cuMemFree_v2", a + 4)),
        (0, lambda: ask("cuMemcpyHtoD_v2", a, h, 4)),
        (0, lambda: ask("cuMemcpyHtoDAsync_v2", a, h, 4, s)),
        (0, lambda: ask("cuMemcpyHtoDAsync_v2", a, h, 17, s)),
        (0, lambda: launch(nothing)),
        (0, lambda: launch(nothing, block=(0, 1, 1), on=s)),
        (0, lambda: ask("cuStreamIsCapturing", None, out_int())),
        (0, lambda: ask("cuStreamWaitEvent", s, outside, 0)),
        (0, lambda: (ask("cuEventRecord", e, s), ask("cuEventQuery", e))),
        (0, lambda: (ask("cuEventRecord", e, s), ask("cuEventSynchronize", e))),
        (0, lambda: (fork(), launch(nothing, on=t))),
        (0, lambda: (fork(), ask("cuStreamEndCapture", t, out_any()))),
        (0, lambda: ask("cuEventQuery", outside)),
        (0, lambda: ask("cuEventSynchronize", outside)),
        (0, lambda: ask("cuStreamQuery", t)),
        (0, lambda: ask("cuMemFree_v2", 0)),
        (0, lambda: ask("cuMemAllocAsync", out_any(), 16, t)),
        (0, lambda: ask("cuMemFreeAsync", a, s)),
        (0, lambda: ask("cuMemGetInfo_v2", out_any(), out_any())),
        (0, lambda: ask("cuModuleLoadData", out_any(), kernels_ptx())),
        (0, lambda: ask("cuStreamAddCallback", s, callback(print), None, 0)),
        (0, fork),
    ]:
        ask("cuStreamBeginCapture_v2", s, mode)
        mistake()
        launch(nothing, on=s)
        ask("cuStreamIsCapturing", s, out_int())
        ask("cuStreamEndCapture", s, out_any())
    ask("cuEventQuery", e)
    ask("cuStreamWaitEvent", t, e, 0)
    ask("cuCtxSynchronize")
