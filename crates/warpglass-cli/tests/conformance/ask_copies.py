"""Copies and memsets, in and out of range."""

import ctypes as c
import struct

from harness import alloc, ask, fetch, host, load, make, peek, scenario, start, stream, text

HOST, DEVICE, UNIFIED = 1, 2, 4


def counting(name, size=256):
    memory = host(name, size)
    c.memmove(int(memory), bytes(range(size)), size)
    return memory


def copy_2d(function, target, source, width, height, *rest):
    """Each side is (memory type, address, pitch, x, y)."""

    def side(kind, address, pitch, x=0, y=0):
        return struct.pack("7Q", x, y, kind, address, address, 0, pitch)

    packed = side(*source) + side(*target) + struct.pack("2Q", width, height)
    label = f"{width}x{height} to {describe(target)} from {describe(source)}"
    ask(function, text(label, packed), *rest)


def copy_3d(function, target, source, extent, *rest):
    """Each side is (memory type, address, pitch, height, x, y, z)."""

    def side(kind, address, pitch, height, x=0, y=0, z=0):
        return struct.pack("11Q", x, y, z, 0, kind, address, address, 0, 0, pitch, height)

    packed = side(*source) + side(*target) + struct.pack("3Q", *extent)
    label = f"{'x'.join(map(str, extent))} to {describe(target)} from {describe(source)}"
    ask(function, text(label, packed), *rest)


def describe(side):
    return "{" + " ".join(str(getattr(part, "name", None) or part) for part in side) + "}"


@scenario(correct=True)
def copies():
    start()
    a, b, s = alloc("a", 256), alloc("b", 256), stream("s")
    source, target = counting("source"), host("target")
    pinned = make("pinned", "cuMemAllocHost_v2", 256)
    ask("cuMemcpyHtoD_v2", a, source, 256)
    ask("cuMemcpyDtoD_v2", b, a, 256)
    ask("cuMemcpyDtoD_v2", b + 1, a + 101, 5)
    fetch(b)
    ask("cuMemcpy", target, a + 3, 7)
    ask("cuMemcpy", target + 8, source + 200, 4)
    peek(target)
    ask("cuMemcpyDtoHAsync_v2", pinned, a + 16, 16, s)
    ask("cuMemcpyAsync", b, pinned + 4, 8, s)
    ask("cuMemcpyHtoDAsync_v2", b + 8, source + 50, 4, s)
    ask("cuMemcpyDtoDAsync_v2", b + 12, a + 252, 4, s)
    ask("cuStreamSynchronize", s)
    fetch(b)
    for function in ("cuMemcpy", "cuMemcpyHtoD_v2", "cuMemcpyDtoH_v2", "cuMemcpyDtoD_v2"):
        ask(function, 0, 0, 0)
    ask("cuMemsetD8_v2", 0, 0, 0)
    ask("cuMemsetD8_v2", a + 1, 0xAB, 2)
    ask("cuMemsetD16_v2", a + 4, 0x1234, 2)
    ask("cuMemsetD32_v2", a + 8, 0x12345678, 1)
    fetch(a)
    ask("cuMemsetD2D8_v2", a, 8, 0xEE, 3, 2)
    ask("cuMemsetD2D16Async", a + 4, 8, 0x0102, 1, 2, s)
    ask("cuMemsetD2D32_v2", a + 16, 8, 9, 1, 2)
    fetch(a, 32)
    ask("cuMemsetD8_v2", pinned, 7, 4)
    ask("cuCtxSynchronize")
    peek(pinned)
    copy_2d("cuMemcpy2D_v2", (DEVICE, b, 8, 1, 1), (HOST, source, 16, 2, 3), 3, 2)
    copy_2d("cuMemcpy2DUnaligned_v2", (DEVICE, b + 24, 3), (UNIFIED, source, 7), 2, 2)
    fetch(b, 32)
    copy_2d("cuMemcpy2DAsync_v2", (HOST, target, 4), (DEVICE, b, 8), 4, 4, s)
    ask("cuStreamSynchronize", s)
    peek(target)
    copy_3d("cuMemcpy3D_v2", (DEVICE, b, 4, 2), (HOST, source, 8, 4, 1, 1, 1), (3, 2, 3))
    fetch(b, 32)


@scenario
def copy_misuse():
    start()
    a, b, h, s = alloc("a", 1000), alloc("b", 1000), host("h", 1 << 22), stream("s")
    pinned = make("pinned", "cuMemAllocHost_v2", 1000)
    table = make("table", "cuModuleGetGlobal_v2", None, load(), b"table")
    for address, size in [(a, 1001), (a + 999, 2), (a + 1000, 1), (a, 1 << 22), (table, 41)]:
        ask("cuMemcpyHtoD_v2", address, h, size)
        ask("cuMemcpyDtoH_v2", h, address, size)
        ask("cuMemcpyDtoD_v2", b, address, size)
        ask("cuMemsetD8_v2", address, 0, size)
    ask("cuMemcpyAsync", a, h, 1001, s)
    big = alloc("big", 4096)
    ask("cuMemcpyHtoD_v2", big, pinned, 1001)
    ask("cuMemcpyDtoH_v2", pinned + 8, big, 1000)
    ask("cuMemFree_v2", b)
    ask("cuMemcpyHtoD_v2", b, h, 4)
    ask("cuMemcpyDtoD_v2", a, b, 4)
    ask("cuMemsetD8_v2", b, 0, 4)
    registered = host("registered")
    ask("cuMemHostRegister_v2", registered, 1000, 0)
    ask("cuMemcpyHtoD_v2", big, registered, 1001)
    ask("cuCtxSynchronize")


@scenario
def copies_between_the_wrong_kinds():
    start()
    a, b, h = alloc("a", 1000), alloc("b", 64), host("h")
    pinned = make("pinned", "cuMemAllocHost_v2", 1000)
    ask("cuMemcpyHtoD_v2", a, b, 4)
    ask("cuMemcpyDtoH_v2", a, b, 4)
    ask("cuMemcpyHtoD_v2", 0, h, 4)
    ask("cuMemcpyHtoD_v2", a, None, 4)
    ask("cuMemcpyDtoH_v2", None, a, 4)
    ask("cuMemcpyHtoD_v2", h + 64, h, 4)
    ask("cuMemcpyDtoH_v2", h + 64, h, 4)
    ask("cuMemcpyDtoD_v2", a, h, 4)
    ask("cuMemcpyDtoD_v2", a, pinned, 4)
    ask("cuMemcpyHtoD_v2", pinned, h, 4)
    ask("cuMemcpyDtoD_v2", a, a + 4, 64)
    ask("cuMemcpy", a, 0, 4)


@scenario
def memset_misuse():
    start()
    a, h = alloc("a", 1000), host("h")
    ask("cuMemsetD8_v2", 0, 0, 4)
    ask("cuMemsetD8_v2", h, 0, 4)
    ask("cuMemsetD16_v2", a + 1, 0, 4)
    ask("cuMemsetD32_v2", a + 2, 0, 4)
    ask("cuMemsetD32_v2", a + 2, 0, 0)
    ask("cuMemsetD32_v2", a, 0, 251)
    ask("cuMemsetD2D8_v2", a, 8, 0, 9, 2)
    ask("cuMemsetD2D8_v2", a, 8, 0, 9, 1)
    ask("cuMemsetD2D8_v2", a, 100, 0, 8, 11)
    ask("cuMemsetD2D32_v2", a, 6, 0, 1, 2)
    ask("cuMemsetD2D32_v2", a, 0, 0, 0, 0)
    ask("cuMemsetD2D32_v2", a, 0, 0, 4, 1)
    ask("cuMemsetD2D32_v2", a, 6, 0, 1, 1)
    ask("cuCtxSynchronize")


@scenario
def strided_copy_misuse():
    start()
    a, b, h = alloc("a", 1000), alloc("b", 1000), host("h")
    for target, source, width, height in [
        ((DEVICE, a, 8), (HOST, h, 16), 9, 2),
        ((DEVICE, a, 8), (HOST, h, 16), 9, 1),
        ((DEVICE, a, 0), (HOST, h, 0), 9, 1),
        ((DEVICE, a, 0), (HOST, h, 0), 9, 2),
        ((DEVICE, a, 8, 4), (HOST, h, 16), 6, 2),
        ((DEVICE, a, 100), (HOST, h, 16), 8, 11),
        ((DEVICE, a, 110), (HOST, h, 16), 10, 10),
        ((DEVICE, a, 8), (HOST, h, 16), 0, 0),
        ((DEVICE, a, 7), (DEVICE, b, 9), 3, 3),
        ((0, a, 8), (HOST, h, 16), 4, 4),
        ((DEVICE, h + 512, 8), (HOST, h, 16), 4, 4),
    ]:
        copy_2d("cuMemcpy2D_v2", target, source, width, height)
    ask("cuMemcpy2D_v2", None)
    for target in [
        (DEVICE, a, 8, 1),
        (DEVICE, a, 8, 0),
        (DEVICE, a, 8, 2, 0, 1),
        (DEVICE, a, 8, 200),
    ]:
        copy_3d("cuMemcpy3D_v2", target, (HOST, h, 8, 4), (4, 2, 2))
    copy_3d("cuMemcpy3D_v2", (DEVICE, a, 8, 0), (HOST, h, 8, 0), (4, 2, 1))
    copy_2d("cuMemcpy2D_v2", (DEVICE, a, 8, 4), (HOST, h, 16), 6, 1)
    copy_2d("cuMemcpy2D_v2", (DEVICE, a, 0, 0, 1), (HOST, h, 0), 9, 1)
    ask("cuCtxSynchronize")
