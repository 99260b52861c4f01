"""Modules, libraries, functions and occupancy."""

import ctypes as c
import os

from harness import (
    HERE,
    Named,
    Out,
    alloc,
    ask,
    fetch,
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
    peek,
    pointer,
    scenario,
    start,
    text,
)

ENTRY = ".visible .entry k() { ret; }"
PATH = text("the path of kernels.ptx", os.fsencode(HERE / "kernels.ptx"))


def ptx(name, body=ENTRY, version="8.0", target="sm_80", address_size=64):
    source = f".version {version}\n.target {target}\n.address_size {address_size}\n{body}\n"
    return text(name, source.encode())


def entry(body):
    return f".visible .entry k() {{ .reg .b32 %r<2>; {body} ret; }}"


def load_with_logs(image):
    error, info = c.create_string_buffer(b"stale", 1024), c.create_string_buffer(b"stale", 1024)
    options = (c.c_int * 4)(5, 6, 3, 4)
    values = (c.c_uint64 * 4)(c.addressof(error), 1024, c.addressof(info), 1024)
    ask("cuModuleLoadDataEx", out_any(), image, 4, pointer(options, "logs"), pointer(values, "&"))
    for name, log, size in [("error", error, values[1]), ("info", info, values[3])]:
        state = {b"": "empty", b"stale": "untouched"}.get(log.value, "written")
        note(f"{name} log", f"{state}, size is its length: {size == len(log.value)}")


@scenario(correct=True)
def modules():
    start()
    module = load()
    ask("cuModuleGetFunctionCount", out_int(), module)
    fill = kernel(module, "fill")
    ask("cuModuleGetFunction", out_known(), module, b"fill")
    ask("cuFuncGetName", out_text(), fill)
    ask("cuFuncGetModule", out_known(), fill)
    ask("cuFuncIsLoaded", out_int(), fill)
    ask("cuFuncLoad", fill)
    for name in (b"absent", b"counter"):
        ask("cuModuleGetFunction", out_any(), module, name)
    for name in (b"counter", b"table", b"hidden", b"taps", b"everywhere", b"pool", b"fill", b"x"):
        ask("cuModuleGetGlobal_v2", out_any(), out_size(), module, name)
    ask("cuModuleGetGlobal_v2", None, out_size(), module, b"table")
    ask(
        "cuModuleLoadData",
        out_any(),
        text("after a comment", b"/**/ \r\n.version 8.0 .target sm_80 .address_size 64"),
    )
    for version, target in [(b"1.4", b"sm_10"), (b"8.0", b"sm_80")]:
        source = b".version %s\n.target %s\n.entry k() { ret; }\n" % (version, target)
        ask("cuModuleLoadData", out_any(), text(f"no address size in {version.decode()}", source))
    fetch(make("counter", "cuModuleGetGlobal_v2", None, module, b"counter"), 4)
    ask("cuMemsetD32_v2", make("taps", "cuModuleGetGlobal_v2", None, module, b"taps"), 0x100, 10)
    everywhere = make("everywhere", "cuModuleGetGlobal_v2", None, module, b"everywhere")
    ask("cuPointerGetAttribute", out_int(), 8, everywhere)
    peek(everywhere, 4)
    out = alloc("out", 4)
    ask("cuMemsetD32_v2", out, 0, 1)
    launch(kernel(module, "gather"), out)
    fetch(out, 4)
    ask("cuModuleUnload", module)
    ask("cuModuleLoad", out_any(), PATH)
    ask("cuModuleLoad", out_any(), b"no/such/file.ptx")
    ask("cuModuleLoadDataEx", out_any(), kernels_ptx(), 0, None, None)
    ask("cuModuleLoadFatBinary", out_any(), kernels_ptx())
    load_with_logs(ptx("a small module"))
    for image in [
        ptx("no kernels", ""),
        ptx("version 9.0", version="9.0"),
        ptx("sm_90a", target="sm_90a"),
        ptx("sm_52", target="sm_52"),
    ]:
        ask("cuModuleLoadData", out_any(), image)


@scenario
def bad_modules():
    start()
    for image in [
        None,
        text("empty", b""),
        text("prose", b"this is not PTX"),
        text("no header", ENTRY.encode()),
        text("a byte order mark", b"\xef\xbb\xbf.version 8.0\n.target sm_80\n.address_size 64\n"),
        ptx("truncated", ENTRY[:-3]),
        ptx("version 9.1", version="9.1"),
        ptx("version 99.0", version="99.0"),
        ptx("sm_100", version="8.8", target="sm_100"),
        ptx("sm_120", version="8.8", target="sm_120"),
        ptx("32-bit addresses", address_size=32),
        ptx("two kernels of one name", ENTRY * 2),
        ptx("an unknown instruction", entry("frobnicate.b32 %r0;")),
        ptx("an undeclared register", entry("mov.b32 %q, 1;")),
        ptx("an undefined label", entry("bra nowhere;")),
        ptx("an undefined function", ".extern .func f();" + entry("call f;")),
        ptx("too much constant memory", ".visible .const .b8 big[65537];"),
        ptx("too many parameter bytes", ".visible .entry k(.param .b8 p[32768]) { ret; }", "8.1"),
    ]:
        ask("cuModuleLoadData", out_any(), image)
    load_with_logs(ptx("truncated", ENTRY[:-3]))
    load_with_logs(ptx("version 9.1", version="9.1"))
    unknown, value = pointer(c.c_int(999), "[999]"), pointer(c.c_uint64(), "[0]")
    ask("cuModuleLoadDataEx", out_any(), ptx("a small module"), 1, unknown, value)
    ask("cuModuleLoadDataEx", out_any(), ptx("a small module"), 1, None, None)
    ask("cuModuleLoadData", None, ptx("a small module"))
    ask("cuModuleLoad", out_any(), None)
    module = load()
    ask("cuModuleGetFunction", out_any(), module, None)
    ask("cuModuleGetFunction", out_any(), module, b"")
    ask("cuModuleGetFunction", None, module, b"fill")
    ask("cuModuleGetFunction", out_any(), None, b"fill")
    ask("cuModuleGetGlobal_v2", None, None, module, b"table")
    ask("cuModuleGetGlobal_v2", out_any(), None, None, b"table")
    ask("cuModuleEnumerateFunctions", out_any(), 1, module)
    ask("cuModuleEnumerateFunctions", out_any(), 20, module)
    ask("cuModuleUnload", None)
    ask("cuFuncGetAttribute", out_int(), 0, None)


@scenario
def too_much_static_shared_memory():
    start()
    for size in (49153, 240000):
        body = entry(f".shared .b8 big[{size}]; st.volatile.shared.u8 [big], 1;")
        if module := make("module", "cuModuleLoadData", ptx(f"{size} bytes", body)):
            launch(kernel(module, "k"))
    ask("cuCtxSynchronize")


@scenario
def unloaded_module():
    start()
    module = load()
    nothing = kernel(module, "nothing")
    table = make("table", "cuModuleGetGlobal_v2", None, module, b"table")
    ask("cuModuleUnload", module)
    ask("cuMemsetD8_v2", table, 0, 4)
    launch(nothing)


@scenario(correct=True)
def libraries():
    ask("cuInit", 0)
    library = make("library", "cuLibraryLoadData", kernels_ptx(), None, None, 0, None, None, 0)
    fill = make("fill", "cuLibraryGetKernel", library, b"fill")
    ask("cuLibraryGetKernel", out_any(), library, b"absent")
    ask("cuLibraryGetKernelCount", out_int(), library)
    ask("cuKernelGetName", out_text(), fill)
    ask("cuKernelGetLibrary", out_known(), fill)
    ask("cuKernelGetAttribute", out_int(), 0, fill, 0)
    start()
    ask("cuKernelGetParamInfo", fill, 1, out_size(), out_size())
    ask("cuKernelSetAttribute", 8, 60000, fill, 0)
    function = make("function", "cuKernelGetFunction", fill)
    ask("cuFuncGetAttribute", out_int(), 8, function)
    ask("cuModuleGetFunction", out_known(), make("module", "cuLibraryGetModule", library), b"fill")
    ask("cuLibraryGetGlobal", out_any(), out_size(), library, b"table")
    ask("cuLibraryGetManaged", out_any(), out_size(), library, b"everywhere")
    ask("cuLibraryGetManaged", out_any(), out_size(), library, b"table")
    a = alloc("a", 16)
    launch(fill, a, 1, block=(4, 1, 1))
    launch(function, a, 2, block=(2, 1, 1))
    fetch(a)
    ask("cuOccupancyMaxActiveBlocksPerMultiprocessor", out_int(), fill, 256, 0)
    ask("cuLibraryUnload", library)
    ask("cuLibraryLoadFromFile", out_any(), PATH, None, None, 0, None, None, 0)


@scenario
def function_attributes():
    start()
    module = load()
    for name in ("fill", "gather", "tiled", "bounded", "exact"):
        function = kernel(module, name)
        for attribute in range(17 if name == "fill" else 9):
            ask("cuFuncGetAttribute", out_int(), attribute, function)
    tiled, mixed = kernel(module, "tiled"), kernel(module, "mixed")
    for attribute, value in [
        *[(8, size) for size in (228352, 228353, 0, -1)],
        *[(9, percent) for percent in (50, 101, -1, -2)],
        (0, 64),
        (14, 1),
        (99, 0),
    ]:
        ask("cuFuncSetAttribute", tiled, attribute, value)
        ask("cuFuncGetAttribute", out_int(), attribute, tiled)
    for config in (1, 9):
        ask("cuFuncSetCacheConfig", tiled, config)
        ask("cuFuncSetSharedMemConfig", tiled, config)
    for index in range(7):
        ask("cuFuncGetParamInfo", mixed, index, out_size(), out_size())
    ask("cuFuncGetParamInfo", mixed, 1, out_size(), None)
    ask("cuFuncGetParamInfo", mixed, 1, None, out_size())


@scenario
def occupancy():
    start()
    module = load()
    fill, tiled, bounded = (kernel(module, name) for name in ("fill", "tiled", "bounded"))
    blocks = "cuOccupancyMaxActiveBlocksPerMultiprocessor"
    for function in (fill, tiled, bounded):
        for threads in (0, 1, 33, 96, 128, 200, 1024, 1025):
            ask(blocks, out_int(), function, threads, 0)
        for shared in (6272, 6273, 10000, 45056, 49152, 49153):
            ask(blocks, out_int(), function, 32, shared)
        for shared, limit in [(0, 0), (0, 100), (0, 700), (40000, 0), (60000, 0), (0, -1)]:
            best = "cuOccupancyMaxPotentialBlockSize"
            ask(best, out_int(), out_int(), function, None, shared, limit)
        for count in (0, 1, 5, 8, 9):
            ask("cuOccupancyAvailableDynamicSMemPerBlock", out_size(), function, count, 256)
    ask(f"{blocks}WithFlags", out_int(), fill, 128, 0, 1)
    ask(f"{blocks}WithFlags", out_int(), fill, 128, 0, 2)
    ask(blocks, out_int(), None, 128, 0)
    per_thread = c.CFUNCTYPE(c.c_size_t, c.c_int)(lambda threads: 128 * threads)
    callback = Named(c.cast(per_thread, c.c_void_p).value, "128 bytes a thread")
    ask("cuOccupancyMaxPotentialBlockSize", Out(c.c_int), Out(c.c_int), fill, callback, 0, 0)
    ask("cuFuncSetAttribute", fill, 8, 232448)
    for shared in (100000, 232448):
        ask(blocks, out_int(), fill, 32, shared)
    for percent in (0, 25, 50):
        ask("cuFuncSetAttribute", fill, 9, percent)
        ask(blocks, out_int(), fill, 32, 10000)
