"""Allocation of every kind, and what the driver says about pointers."""

import ctypes as c
import struct

from harness import (
    Named,
    Out,
    alloc,
    ask,
    fetch,
    host,
    kernel,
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

ABSURD = (1 << 40, 1 << 62, (1 << 64) - 1)


@scenario(correct=True)
def allocation():
    start()
    ask("cuMemGetInfo_v2", out_any(), out_size())
    a = alloc("a", 1000)
    note("alignment of a", a % 256)
    ask("cuMemGetAddressRange_v2", out_known(), out_size(), a + 999)
    ask("cuMemGetAddressRange_v2", None, None, a)
    ask("cuMemGetAddressRange_v2", out_known(), out_size(), a + 1000)
    ask("cuMemGetAddressRange_v2", out_known(), out_size(), host("pageable"))
    ask("cuMemGetAddressRange_v2", out_known(), out_size(), 0)
    for size in ABSURD:
        ask("cuMemAlloc_v2", out_any(), size)
    for width, height, element in [(1, 1, 4), (513, 3, 8), (4096, 2, 16), (1 << 20, 1 << 20, 4)]:
        ask("cuMemAllocPitch_v2", out_any(), out_size(), width, height, element)
    pitched = make("pitched", "cuMemAllocPitch_v2", out_size(), 100, 3, 4)
    ask("cuMemGetAddressRange_v2", out_known(), out_size(), pitched)
    ask("cuMemFree_v2", a)
    ask("cuMemFree_v2", 0)
    ask("cuMemFreeHost", None)


@scenario
def allocation_misuse():
    start()
    ask("cuMemAlloc_v2", out_any(), 0)
    ask("cuMemAlloc_v2", None, 16)
    ask("cuMemGetInfo_v2", None, None)
    for shape in [(0, 1, 4), (1, 0, 4), (8, 8, 0), (8, 8, 2), (8, 8, 32), (1 << 62, 1 << 62, 4)]:
        ask("cuMemAllocPitch_v2", out_any(), out_size(), *shape)
    a, pageable = alloc("a", 1000), host("pageable")
    pinned = make("pinned", "cuMemAllocHost_v2", 1000)
    managed = make("managed", "cuMemAllocManaged", 1000, 1)
    for address in (a + 16, pageable, pinned, managed + 16):
        ask("cuMemFree_v2", address)
    for address in (a, pageable, pinned + 16, managed):
        ask("cuMemFreeHost", address)
    for function, address in [("cuMemFree_v2", a), ("cuMemFreeHost", pinned)]:
        ask(function, address)
        ask(function, address)
    ask("cuMemFree_v2", make("counter", "cuModuleGetGlobal_v2", None, load(), b"counter"))
    ask("cuCtxSynchronize")


@scenario
def pinned_memory():
    start()
    fill = kernel(load(), "fill")
    ask("cuMemAllocHost_v2", out_known(), 0)
    ask("cuMemHostAlloc", out_known(), 0, 0)
    ask("cuMemHostAlloc", out_any(), 16, 8)
    ask("cuMemHostAlloc", out_any(), 1 << 62, 0)
    for flags in (0, 1, 2, 4, 7):
        p = make(f"p{flags}", "cuMemHostAlloc", 8192, flags)
        ask("cuMemHostGetFlags", out_int(), p + 8)
        ask("cuMemHostGetDevicePointer_v2", out_known(), p + 8, 0)
    pinned = make("pinned", "cuMemAllocHost_v2", 64)
    ask("cuMemHostGetFlags", out_int(), pinned)
    ask("cuMemHostGetDevicePointer_v2", out_known(), pinned, 1)
    ask("cuMemGetAddressRange_v2", out_known(), out_size(), pinned + 8)
    launch(fill, pinned, 9, block=(4, 1, 1))
    ask("cuCtxSynchronize")
    peek(pinned)
    for address in (host("pageable"), alloc("a", 64)):
        ask("cuMemHostGetFlags", out_int(), address)
        ask("cuMemHostGetDevicePointer_v2", out_known(), address, 0)
    ask("cuMemHostRegister_v2", pinned, 64, 0)
    ask("cuMemHostUnregister", pinned)


@scenario
def registered_memory():
    start()
    fill, h = kernel(load(), "fill"), host("h", 16384, offset=64)
    ask("cuMemHostRegister_v2", None, 64, 0)
    ask("cuMemHostRegister_v2", h, 0, 0)
    ask("cuMemHostRegister_v2", h, 64, 0x100)
    ask("cuMemHostUnregister", h)
    ask("cuMemHostUnregister", None)
    ask("cuMemHostRegister_v2", h, 1000, 2)
    ask("cuMemHostRegister_v2", h, 1000, 2)
    ask("cuMemHostRegister_v2", h + 500, 1000, 0)
    ask("cuMemHostRegister_v2", h + 1000, 1000, 0)
    ask("cuMemHostGetFlags", out_int(), h)
    ask("cuMemHostGetDevicePointer_v2", out_known(), h + 8, 0)
    launch(fill, make("mapped", "cuMemHostGetDevicePointer_v2", h, 0), 6, block=(4, 1, 1))
    ask("cuCtxSynchronize")
    peek(h)
    ask("cuMemFreeHost", h)
    ask("cuMemHostUnregister", h + 8)
    ask("cuMemHostUnregister", h)
    ask("cuMemHostUnregister", h)


@scenario
def managed_memory():
    start()
    fill, a = kernel(load(), "fill"), alloc("a", 64)
    for size, flags in [(0, 1), (16, 0), (16, 2), (16, 3), (16, 4)]:
        ask("cuMemAllocManaged", out_any(), size, flags)
    m = make("m", "cuMemAllocManaged", 4096, 1)
    for address, size, device in [(m, 4096, 0), (m, 4096, -1), (m, 4096, 5), (m, 0, 0), (a, 64, 0)]:
        ask("cuMemPrefetchAsync", address, size, device, None)
        ask("cuMemAdvise", address, size, 3, device)
    ask("cuMemPrefetchAsync", m, 1 << 24, 0, None)
    ask("cuMemPrefetchAsync_v2", m, 4096, Named(1, "device 0"), 0, None)
    ask("cuMemPrefetchAsync_v2", m, 4096, Named(2, "host"), 0, None)
    ask("cuMemPrefetchAsync_v2", m, 4096, Named(0, "nowhere"), 0, None)
    ask("cuMemAdvise_v2", m, 4096, 1, Named(1, "device 0"))
    ask("cuMemAdvise", m, 4096, 99, 0)
    s = stream("s")
    for address, size, flags in [(m, 0, 4), (m, 4096, 1), (m, 16, 1), (a, 0, 1)]:
        ask("cuStreamAttachMemAsync", s, address, size, flags)
    launch(fill, m, 3, block=(4, 1, 1))
    ask("cuCtxSynchronize")
    peek(m)
    ask("cuMemFree_v2", m)


@scenario(correct=True)
def pointer_attributes():
    start()
    registered = host("registered")
    ask("cuMemHostRegister_v2", registered, 1000, 0)
    make("pool", "cuDeviceGetDefaultMemPool", 0)
    module = load()
    addresses = [
        alloc("device", 1000),
        make("pinned", "cuMemAllocHost_v2", 1000),
        make("managed", "cuMemAllocManaged", 1000, 1),
        make("pooled", "cuMemAllocAsync", 1000, None),
        make("table", "cuModuleGetGlobal_v2", None, module, b"table"),
        registered,
        host("pageable"),
    ]
    ask("cuCtxSynchronize")
    shown = {1: out_known, 3: out_known, 4: out_known, 7: out_any, 11: out_known, 17: out_known}
    shown |= {18: out_any, 19: out_any, 20: out_any}
    for address in addresses:
        for attribute in (1, 2, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20):
            ask("cuPointerGetAttribute", shown.get(attribute, out_size)(), attribute, address + 8)
    ask("cuPointerGetAttribute", out_int(), 2, 0)
    ask("cuPointerGetAttribute", out_int(), 0, addresses[0])
    ask("cuPointerGetAttribute", out_int(), 99, addresses[0])
    ask("cuPointerSetAttribute", pointer(c.c_int(1), "true"), 6, addresses[0])
    ask("cuPointerGetAttribute", out_int(), 6, addresses[0])

    # Every result starts as 0x77 bytes, which shows how many of them the driver writes.
    for address in [*addresses, Named(0, "NULL")]:
        wanted = (1, 2, 3, 4, 6, 8, 9, 11, 12, 13)
        cells = [c.c_uint64(0x7777777777777777) for _ in wanted]
        slots = pointer((c.c_void_p * len(cells))(*map(c.addressof, cells)), "results")
        which = pointer((c.c_int * len(wanted))(*wanted), str(list(wanted)))
        ask("cuPointerGetAttributes", len(wanted), which, slots, address)
        for attribute, cell in zip(wanted, cells, strict=True):
            known = attribute in shown and cell.value != 0x7777777777777777
            note(f"{address.name} {attribute}", name_of(cell.value) if known else hex(cell.value))
    cell = c.c_uint64(0x7777777777777777)
    for attribute in (6, 8, 10, 13, 15, 16):
        cell.value = 0x7777777777777777
        ask("cuPointerGetAttribute", pointer(cell, "&"), attribute, addresses[0])
        note(f"device {attribute}", hex(cell.value))


@scenario
def pools():
    start()
    s, pool = stream("s"), make("pool", "cuDeviceGetDefaultMemPool", 0)
    ask("cuDeviceGetMemPool", out_known(), 0)
    for attribute in range(10):
        ask("cuMemPoolGetAttribute", pool, attribute, out_size())
    a = make("a", "cuMemAllocAsync", 1000, s)
    ask("cuMemsetD8Async", a, 5, 1000, s)
    ask("cuStreamSynchronize", s)
    fetch(a)
    for attribute in (5, 6, 7, 8):
        ask("cuMemPoolGetAttribute", pool, attribute, out_size())
    for attribute, value in [(1, 0), (4, 1 << 20), (5, 0), (8, 1), (8, 0)]:
        ask("cuMemPoolSetAttribute", pool, attribute, pointer(c.c_uint64(value), f"&{value}"))
        ask("cuMemPoolGetAttribute", pool, attribute, out_size())
    ask("cuMemAllocAsync", out_known(), 0, s)
    ask("cuMemAllocAsync", out_any(), 1 << 62, s)
    ask("cuMemFreeAsync", 0, s)
    ask("cuMemFreeAsync", a + 16, s)
    ask("cuMemFreeAsync", a, s)
    ask("cuStreamSynchronize", s)
    ask("cuMemFreeAsync", a, s)
    ask("cuMemPoolGetAttribute", pool, 7, out_size())
    ask("cuMemPoolTrimTo", pool, 0)
    ask("cuMemPoolGetAttribute", pool, 5, out_size())
    ask("cuMemFree_v2", make("b", "cuMemAllocAsync", 64, s))
    ask("cuMemFreeAsync", alloc("plain", 64), s)
    ask("cuMemFreeAsync", make("managed", "cuMemAllocManaged", 64, 1), s)
    ask("cuMemFreeAsync", make("pinned", "cuMemAllocHost_v2", 64), s)
    ask("cuMemPoolDestroy", pool)
    ask("cuMemPoolCreate", out_any(), text("zeroed properties", bytes(88)))
    own = make("own", "cuMemPoolCreate", text("on device 0", struct.pack("4i72x", 1, 0, 1, 0)))
    d = make("d", "cuMemAllocFromPoolAsync", 64, own, s)
    ask("cuPointerGetAttribute", out_known(), 17, d)
    ask("cuMemPoolGetAccess", Out(c.c_int), own, text("device 0", struct.pack("2i", 1, 0)))
    ask("cuDeviceSetMemPool", 0, own)
    ask("cuDeviceGetMemPool", out_known(), 0)
    ask("cuMemFreeAsync", d, s)
    ask("cuMemPoolDestroy", own)
    ask("cuDeviceGetMemPool", out_known(), 0)
    ask("cuCtxSynchronize")
