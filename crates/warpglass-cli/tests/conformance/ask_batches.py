"""Batches of copies, hints and values; what is known of managed ranges; pools by location."""

import ctypes as c

from graph_harness import (
    add,
    array,
    graph,
    instantiate,
    make,
    name_nodes,
    operations,
    out_fields,
    out_handle,
    out_words,
    packed,
    run,
    start,
)
from harness import alloc, ask, fetch, host, out_any, out_size, peek, scenario, stream

PAGE = 4096
DEVICE, HOST = 1, 2


def orders(*each):
    return packed(f"orders{list(each)}", "I20x" * len(each), *each)


def locations(*kinds):
    return packed(f"locations{list(kinds)}", "I4x" * len(kinds), *kinds)


def block_copy(to, source, extent, order=1, row=0, kind=1):
    name = f"block({to.name}, {source.name}, {extent}, {order}, {row}, {kind})"
    return packed(name, "13QI", kind, source, 0, 0, 0, 1, to, row, 0, 0, *extent, order)


def range_attributes(address, size):
    for attribute in (1, 2, 3, 4, 5, 7):
        count = 3 if attribute == 3 else 1
        found = out_words(count, c.c_int, str)
        ask("cuMemRangeGetAttribute", found, 4 * count, attribute, address, size)


@scenario(correct=True)
def batches():
    primary = start()
    a, b, h, s = alloc("a", 32), alloc("b", 32), host("h"), stream("s")
    c.memmove(int(h), bytes(range(32)), 32)
    for each in (a, b):
        ask("cuMemsetD8Async", each, 0, 32, s)
    copies = (array(a, a + 8, b), array(h, h + 16, h + 4), array(4, 8, 4), 3)
    ask("cuMemcpyBatchAsync_v2", *copies, orders(1, 2), array(0, 2), 2, s)
    ask(
        "cuMemcpyBatchAsync",
        array(h + 32),
        array(a),
        array(16),
        1,
        orders(1),
        array(0),
        1,
        out_size(),
        s,
    )
    ask("cuMemcpy3DBatchAsync_v2", 1, block_copy(b + 8, h, (2, 2, 2), row=4), 0, s)
    ask("cuMemcpy3DBatchAsync", 1, block_copy(b + 24, h, (4, 1, 1), order=3), out_size(), 0, s)
    ask("cuStreamSynchronize", s)
    peek(h + 32)
    fetch(b, 32)
    each = operations((2, a, 7, 0), (5, a + 8, 9, 0), (6, 0, 0, 0), (1, a, 7, 1), (4, a + 8, 8, 0))
    ask("cuStreamBatchMemOp_v2", s, 5, each, 0)
    ask("cuStreamSynchronize", s)
    fetch(a)

    def values(value):
        return packed(f"write {value}", "QIQI", primary, 1, operations((2, a, value, 0)), 0)

    g = graph()
    node = add("node", "BatchMemOpNode", g, [], values(1))
    ask("cuGraphBatchMemOpNodeSetParams", node, values(2))
    ask("cuGraphBatchMemOpNodeGetParams", node, out_fields("QI12xI4x"))
    executable = instantiate(g)
    run(executable)
    fetch(a, 4)
    ask("cuGraphExecBatchMemOpNodeSetParams", executable, node, values(3))
    run(executable)
    fetch(a, 4)


@scenario
def batch_node_misuse():
    primary = start()
    a, g = alloc("a", 16), graph()

    def values(*each, context=primary):
        name = f"{len(each)} values in {context and context.name}"
        return packed(name, "QIQI", context, len(each), operations(*each), 0)

    node = add("node", "BatchMemOpNode", g, [], values((2, a, 1, 0)))
    add("node", "BatchMemOpNode", graph("another"), [], values((2, a, 1, 0), context=None))
    add("node", "BatchMemOpNode", graph("another"), [], values())
    executable = instantiate(g)
    for fields in [values((2, a, 1, 0), (2, a, 2, 0)), values((5, a, 1, 0))]:
        ask("cuGraphExecBatchMemOpNodeSetParams", executable, node, fields)


@scenario
def batch_misuse():
    start()
    a, h, s = alloc("a", 32), host("h"), stream("s")
    managed = make("managed", "cuMemAllocManaged", PAGE, 1)

    def copies(sizes=(4, 4), count=2, order=(1,), starts=(0,), on=s):
        ends = (array(a, a + 16), array(h, h), array(*sizes), count)
        failed = packed("&", "q", 99)
        ask("cuMemcpyBatchAsync", *ends, orders(*order), array(*starts), len(starts), failed, on)
        peek(failed, 8)

    copies(sizes=(4, 17))
    copies(sizes=(4, 0))
    copies(count=0)
    copies(order=(0,))
    copies(starts=(1,))
    copies(starts=())
    copies(order=(1, 1), starts=(0, 0))
    copies(order=(1, 1), starts=(0, 2))
    copies(on=None)
    for block in [
        block_copy(a, h, (33, 1, 1)),
        block_copy(a, h, (4, 0, 1)),
        block_copy(a, h, (4, 2, 1), row=2),
        block_copy(a, h, (4, 1, 1), order=0),
        block_copy(a, h, (4, 1, 1), kind=0),
    ]:
        ask("cuMemcpy3DBatchAsync_v2", 1, block, 0, s)
    for count, flags, on in [(0, 0, s), (1, 1, s), (1, 0, None)]:
        ask("cuMemcpy3DBatchAsync_v2", count, block_copy(a, h, (4, 1, 1)), flags, on)
        hint = (array(managed), array(PAGE), count)
        ask("cuMemPrefetchBatchAsync", *hint, locations(DEVICE), array(0), 1, flags, on)
        ask("cuMemDiscardBatchAsync", *hint, flags, on)
        ask("cuStreamBatchMemOp_v2", on, count, operations((2, a, 1, 0)), flags)
    ask("cuMemPrefetchBatchAsync", array(a), array(4), 1, locations(DEVICE), array(0), 1, 0, s)
    ask("cuMemDiscardBatchAsync", array(a), array(4), 1, 0, s)
    for each in [(9, a, 0, 0), (2, a + 2, 0, 0), (2, a, 0, 8), (2, None, 0, 0), (3, 0, 0, 0)]:
        ask("cuStreamBatchMemOp_v2", s, 1, operations(each), 0)
    ask("cuStreamSynchronize", s)
    for call in [
        copies,
        lambda: ask("cuMemcpy3DBatchAsync_v2", 1, block_copy(a, h, (4, 1, 1)), 0, s),
        lambda: ask("cuMemDiscardBatchAsync", array(managed), array(PAGE), 1, 0, s),
        lambda: ask("cuStreamBatchMemOp_v2", s, 2, operations((2, a, 1, 0), (2, a + 4, 1, 0)), 0),
    ]:
        ask("cuStreamBeginCapture_v2", s, 2)
        call()
        if g := make("graph", "cuStreamEndCapture", s, at=1):
            name_nodes(g, "n")


@scenario
def managed_ranges():
    start()
    a, s, m = alloc("a", 16), stream("s"), make("m", "cuMemAllocManaged", 4 * PAGE, 1)
    range_attributes(m, 4 * PAGE)
    for advice, device in [(1, 0), (3, -1), (5, 0), (5, -1)]:
        ask("cuMemAdvise", m + 8, PAGE, advice, device)
    ask("cuMemPrefetchAsync", m, PAGE, 0, s)
    for size in (1, 2 * PAGE, 4 * PAGE):
        range_attributes(m, size)
    for advice in (2, 4, 6):
        ask("cuMemAdvise", m, PAGE, advice, 0)
    ask("cuMemAdvise", m, 4, 3, 0)
    halves = (array(m, m + 2 * PAGE), array(2 * PAGE, 2 * PAGE), 2)
    ask("cuMemPrefetchBatchAsync", *halves, locations(HOST, DEVICE), array(0, 1), 2, 0, s)
    range_attributes(m, PAGE)
    ask("cuMemDiscardBatchAsync", *halves, 0, s)
    ask("cuMemDiscardAndPrefetchBatchAsync", *halves, locations(DEVICE), array(0), 1, 0, s)
    ask("cuStreamSynchronize", s)
    found = packed("found", "4i", 9, 9, 9, 9)
    places, asked = (
        array(*(found + 4 * index for index in range(4))),
        packed("2 6 7 8", "4I", 2, 6, 7, 8),
    )
    ask("cuMemRangeGetAttributes", places, array(4, 4, 4, 4), asked, 4, m, PAGE)
    peek(found)
    for size, attribute, address, count in [
        (8, 1, m, 4),
        (6, 3, m, 4),
        (0, 3, m, 4),
        (4, 0, m, 4),
        (4, 9, m, 4),
        (4, 1, m, 0),
        (4, 1, a, 4),
        (4, 1, m, 8 << 20),
    ]:
        ask("cuMemRangeGetAttribute", out_any(), size, attribute, address, count)
    ask("cuMemRangeGetAttribute", None, 4, 1, m, 4)
    ask("cuMemRangeGetAttributes", places, array(4), asked, 0, m, PAGE)


@scenario
def pools_by_location():
    start()
    make("default", "cuDeviceGetDefaultMemPool", 0)
    pool = make("pool", "cuMemPoolCreate", packed("properties", "4I", 1, 0, DEVICE, 0))
    device = locations(DEVICE)
    ask("cuMemGetMemPool", out_handle(), device, 1)
    ask("cuMemSetMemPool", device, 1, pool)
    ask("cuDeviceGetMemPool", out_handle(), 0)
    for function in ("cuMemGetMemPool", "cuMemGetDefaultMemPool"):
        for place, kind in [
            (device, 1),
            (device, 0),
            (locations(0), 1),
            (None, 1),
            (packed("device 7", "II", 1, 7), 1),
        ]:
            ask(function, out_handle(), place, kind)
    ask("cuMemSetMemPool", device, 1, None)
    ask("cuMemSetMemPool", device, 2, pool)
    ask("cuMemSetMemPool", locations(HOST), 1, pool)
