"""Graphs that are built by hand: their nodes, edges, clones and user objects."""

import ctypes as c
import os
import tempfile
import threading

from graph_harness import (
    CHILD,
    COPY,
    EMPTY,
    FILL,
    HOST,
    KERNEL,
    ON_DEVICE,
    ON_HOST,
    RECORD,
    UNIFIED,
    WAIT,
    add,
    allocate,
    allocation_node,
    any_node,
    array,
    christen,
    copy_node,
    depend,
    edge_data,
    edges,
    empty,
    fill_node,
    graph,
    host_node,
    instantiate,
    kernel,
    kernel_node,
    listing,
    make,
    name_nodes,
    out_fields,
    out_handle,
    packed,
    run,
    start,
    word,
)
from harness import (
    Out,
    alloc,
    ask,
    callback,
    event,
    fetch,
    host,
    kernels_ptx,
    load,
    name_of,
    note,
    out_any,
    out_int,
    out_size,
    peek,
    scenario,
    stream,
    text,
)


def out_arguments():
    """The arguments of `fill`, from a kernel node's parameters."""

    def show(fields):
        first, second = (c.c_uint64 * 2).from_address(fields[5])
        value = c.c_uint32.from_address(second).value
        return f"{name_of(c.c_uint64.from_address(first).value)} {value}, extra {fields[6]}"

    return Out(c.c_uint64 * 9, show)


@scenario(correct=True)
def graph_structure():
    start()
    g = graph()
    listing("cuGraphGetNodes", g, room=2)
    run(instantiate(g))
    a, b = empty("a", g), empty("b", g)
    d = empty("d", g, b, a)
    e, f = empty("e", g, a), empty("f", g)
    depend(g, f, a)
    ask("cuGraphAddDependencies_v2", g, array(d, f), array(e, d), None, 2)
    ask("cuGraphAddDependencies", g, None, None, 0)
    ask("cuGraphGetNodes", g, None, out_size())
    ask("cuGraphGetRootNodes", g, None, out_size())
    ask("cuGraphGetEdges", g, None, None, out_size())
    ask("cuGraphNodeGetDependencies", d, None, out_size())
    ask("cuGraphNodeGetDependentNodes", a, None, out_size())
    for room in (1, 7):
        listing("cuGraphGetNodes", g, room=room)
        listing("cuGraphGetRootNodes", g, room=room)
        listing("cuGraphGetEdges", g, room=room, arrays=2)
        listing("cuGraphNodeGetDependencies", d, room=room)
        listing("cuGraphNodeGetDependentNodes_v2", f, room=room, data=True)
    clone = make("clone", "cuGraphClone", g)
    name_nodes(clone, "copy")
    edges(clone, data=True)
    ask("cuGraphNodeFindInClone", out_handle(), d, clone)
    depend(g, b, d, "Remove")
    ask("cuGraphDestroyNode", a)
    listing("cuGraphGetNodes", g)
    listing("cuGraphGetRootNodes", g)
    edges(g)
    depend(g, b, e)
    edges(g)
    run(instantiate(g))
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "graph.dot")
        ask("cuGraphDebugDotPrint", clone, text("path", path.encode()), 1)
        with open(path) as file:
            drawn = file.read()
    note("the drawing", (drawn.split()[0], drawn.count("->")))


@scenario
def graph_structure_misuse():
    start()
    g, other = graph(), graph("another")
    a, stranger = empty("a", g), empty("stranger", other)
    b = empty("b", g, a)
    for after in [(a, a), (stranger,), (None,)]:
        empty("refused", g, *after)
    ask("cuGraphAddEmptyNode", None, g, None, 0)
    ask("cuGraphAddEmptyNode", out_any(), None, None, 0)
    ask("cuGraphAddEmptyNode", out_any(), g, None, 1)
    for verb in ("Add", "Remove"):
        for pair in [(a, a), (a, stranger), (a, None)]:
            depend(g, *pair, verb)
        ask(f"cuGraph{verb}Dependencies", g, None, None, 1)
    depend(g, a, b)
    depend(g, b, a, "Remove")
    d = empty("d", g)
    ask("cuGraphAddDependencies", g, array(a, a), array(d, b), 2)
    edges(g)
    ask("cuGraphRemoveDependencies", g, array(a, d), array(b, b), 2)
    edges(g)
    for function in ("cuGraphGetNodes", "cuGraphGetRootNodes"):
        ask(function, g, None, None)
        ask(function, None, None, out_size())
        listing(function, g, room=0)
    ask("cuGraphGetEdges", g, out_any(), None, out_size())
    ask("cuGraphGetEdges_v2", g, None, None, out_any(), out_size())
    ask("cuGraphNodeGetDependencies_v2", b, None, out_any(), out_size())
    ask("cuGraphNodeGetType", None, out_int())
    ask("cuGraphNodeGetType", a, None)
    ask("cuGraphDestroyNode", None)
    clone = make("clone", "cuGraphClone", g)
    late = empty("late", g)
    for node, where in [(late, clone), (stranger, clone), (a, other), (a, g)]:
        ask("cuGraphNodeFindInClone", out_any(), node, where)
    ask("cuGraphNodeFindInClone", out_any(), a, make("twice", "cuGraphClone", clone))
    ask("cuGraphDebugDotPrint", g, b"/no/such/folder/graph.dot", 0)
    for flags in (1, 2, 5, 8, 16):
        ask("cuGraphExecGetFlags", instantiate(g, flags), out_size())


@scenario
def graph_cycle():
    start()
    g = graph()
    a = empty("a", g)
    b = empty("b", g, a)
    d = empty("d", g, b)
    depend(g, d, b)
    instantiate(g)
    given = packed("parameters", "4Q", 0, 0, 0, 0)
    ask("cuGraphInstantiateWithParams", out_any(), g, given)
    note("the result", c.c_uint32.from_address(given + 24).value)
    ask("cuGraphClone", out_any(), g)
    add("child", "ChildGraphNode", graph("parent"), [], g)
    depend(g, d, b, "Remove")
    run(instantiate(g))


@scenario
def graph_edge_data():
    start()
    nothing = kernel_node(kernel(load(), "nothing"))
    for data in [
        (1, 0, 1),
        (2, 0, 1),
        (2, 0, 0),
        (0, 0, 1),
        (1, 0, 0),
        (3, 0, 1),
        (0, 1, 0),
        (0, 0, 2),
    ]:
        g = graph()
        a, b = (add(name, "KernelNode_v2", g, [], nothing) for name in "ab")
        e = empty("e", g)
        for pair in [(a, b), (a, e), (e, b)]:
            ask("cuGraphAddDependencies_v2", g, *map(array, pair), edge_data(data), 1)
    g = graph()
    a = add("a", "KernelNode_v2", g, [], nothing)
    early = edge_data((1, 0, 1))
    b = make("b", "cuGraphAddNode_v2", g, array(a), early, 1, any_node(KERNEL, nothing, 72))
    for data in (None, False, True):
        edges(g, data)
    ask("cuGraphGetEdges", g, None, None, out_size())
    listing("cuGraphNodeGetDependencies", b, room=2)
    listing("cuGraphNodeGetDependencies_v2", b, room=2, data=True)
    run(instantiate(g))
    depend(g, a, b)
    ask("cuGraphRemoveDependencies_v2", g, array(a), array(b), edge_data((2, 0, 1)), 1)
    ask("cuGraphRemoveDependencies_v2", g, array(a), array(b), early, 1)
    edges(g, True)


@scenario(correct=True)
def graph_nodes():
    primary = start()
    fill, a, b, h = kernel(load(), "fill"), alloc("a", 32), alloc("b", 32), host("h")
    s, before, after, seen = stream("s"), event("before"), event("after"), []
    christen(int(before), "before"), christen(int(after), "after")
    note_it = callback(seen.append, c.c_size_t)
    christen(int(note_it), "callback")
    g, inner = graph(), graph("inner")
    add("tail", "MemsetNode", inner, [], fill_node(a + 12, 9, 2, size=2), primary)
    # The last node is added first, so only the edges give the order.
    down = copy_node(h, b, 16, kinds=(ON_HOST, ON_DEVICE))
    down = add("down", "MemcpyNode", g, [], down, primary)
    wait = add("wait", "EventWaitNode", g, [], before)
    zero = add("zero", "MemsetNode", g, [wait], fill_node(a, 1, 4, rows=2, pitch=16), primary)
    launch = add("launch", "KernelNode_v2", g, [zero], kernel_node(fill, a, 7, block=2))
    child = add("child", "ChildGraphNode", g, [zero], inner)
    across = copy_node(b, a, 16, rows=2, kinds=(UNIFIED, UNIFIED))
    across = add("across", "MemcpyNode", g, [launch, child], across, primary)
    depend(g, across, down)
    call = add("call", "HostNode", g, [down], host_node(note_it, 5))
    record = add("record", "EventRecordNode", g, [call], after)
    for node in (down, wait, zero, launch, child, call, record):
        ask("cuGraphNodeGetType", node, out_int())
    ask("cuGraphDestroy", inner)
    ask("cuGraphLaunch", instantiate(g), s)
    ask("cuEventSynchronize", after)
    peek(h)
    ask("cuGraphKernelNodeGetParams", launch, out_fields("Q7I20x"))
    ask("cuGraphKernelNodeGetParams_v2", launch, out_fields("Q7I28xQ"))
    ask("cuGraphKernelNodeGetParams_v2", launch, out_arguments())
    for node in (down, across):
        ask("cuGraphMemcpyNodeGetParams", node, out_fields("25Q"))
    ask("cuGraphMemsetNodeGetParams", zero, out_fields("QQIIQQ"))
    ask("cuGraphHostNodeGetParams", call, out_fields("QQ"))
    ask("cuGraphEventWaitNodeGetEvent", wait, out_handle())
    ask("cuGraphEventRecordNodeGetEvent", record, out_handle())
    embedded = make("embedded", "cuGraphChildGraphNodeGetGraph", child, at=1)
    ask("cuGraphChildGraphNodeGetGraph", child, out_handle())
    (tail,) = name_nodes(embedded, "tail")
    ask("cuGraphMemsetNodeSetParams", tail, fill_node(a + 12, 3, 4, size=1))
    ask("cuGraphKernelNodeSetParams_v2", launch, kernel_node(fill, a + 4, 8))
    ask("cuGraphMemcpyNodeSetParams", down, copy_node(h + 4, b, 16, kinds=(ON_HOST, ON_DEVICE)))
    ask("cuGraphHostNodeSetParams", call, host_node(note_it, 6))
    ask("cuGraphEventWaitNodeSetEvent", wait, after)
    ask("cuGraphEventRecordNodeSetEvent", record, before)
    run(instantiate(make("clone", "cuGraphClone", g)), s)
    peek(h, 20)
    note("the host function saw", seen)

    g, last = graph(), []
    for fields in [
        any_node(EMPTY),
        any_node(WAIT, after=word(before)),
        any_node(FILL, fill_node(a, 2, 4), 40, after=word(primary)),
        any_node(KERNEL, kernel_node(fill, a, 4), 72),
        any_node(COPY, copy_node(b, a, 16), 200, before=word(0) + word(primary)),
        any_node(HOST, host_node(note_it, 7), 16),
        any_node(CHILD, after=word(graph("inner"))),
        any_node(RECORD, after=word(after)),
    ]:
        last = [add("node", "Node", g, last, fields)]
        ask("cuGraphNodeSetParams", last[0], fields)
    run(instantiate(g))
    fetch(b)
    library = make("library", "cuLibraryLoadData", kernels_ptx(), None, None, 0, None, None, 0)
    anywhere = make("anywhere", "cuLibraryGetKernel", library, b"fill")
    make("here", "cuKernelGetFunction", anywhere)
    g = graph()
    node = add("node", "KernelNode_v2", g, [], kernel_node(None, a + 4, 6, kernel=anywhere))
    ask("cuGraphKernelNodeGetParams_v2", node, out_fields("Q48xQQ"))
    run(instantiate(g))
    fetch(a)


@scenario
def graph_node_misuse():
    primary = start()
    module, a, h, g = load(), alloc("a", 32), host("h"), graph()
    fill, e = kernel(module, "fill"), event("e")
    library = make("library", "cuLibraryLoadData", kernels_ptx(), None, None, 0, None, None, 0)
    for fields in [
        kernel_node(make("anywhere", "cuLibraryGetKernel", library, b"nothing")),
        kernel_node(None),
        kernel_node(fill),
        kernel_node(fill, a, 1, block=0),
        kernel_node(fill, a, 1, block=2048),
        kernel_node(fill, a, 1, shared=100_000),
        None,
    ]:
        add("node", "KernelNode_v2", g, [], fields)
    for fields in [
        copy_node(a, a + 16, 17),
        copy_node(a, a + 16, 0),
        copy_node(a, None, 4),
        copy_node(a, h, 4),
        copy_node(a, h, 4, kinds=(ON_DEVICE, 9)),
        copy_node(h, h + 16, 4, kinds=(ON_HOST, ON_HOST)),
        None,
    ]:
        add("node", "MemcpyNode", g, [], fields, primary)
    add("node", "MemcpyNode", g, [], copy_node(a, a + 16, 4), None)
    for fields in [
        fill_node(a, 0, 9),
        fill_node(a, 0, 0),
        fill_node(a, 0, 1, rows=0),
        fill_node(a, 0, 1, size=3),
        fill_node(a, 0, 1, size=8),
        fill_node(a, 256, 1, size=1),
        fill_node(a + 2, 0, 1),
        fill_node(a, 0, 2, rows=2, pitch=4),
        fill_node(h, 0, 1),
        fill_node(None, 0, 1),
    ]:
        add("node", "MemsetNode", g, [], fields, primary)
    add("node", "MemsetNode", g, [], fill_node(a, 0, 1), None)
    add("node", "HostNode", g, [], host_node(None, 0))
    for kind in ("HostNode", "ChildGraphNode", "EventRecordNode", "EventWaitNode", "Node"):
        add("node", kind, g, [], None)
    add("node", "Node", g, [], any_node(99))
    add("node", "Node", g, [], packed("a reserved field", "II", EMPTY, 1))
    add("node", "Node", g, [], any_node(WAIT, after=word(e) + word(1)))
    blank = empty("blank", g)
    for kind in ("Kernel", "Memcpy", "Memset", "Host", "MemAlloc", "MemFree", "BatchMemOp"):
        ask(f"cuGraph{kind}NodeGetParams", blank, out_any())
    ask("cuGraphChildGraphNodeGetGraph", blank, out_any())
    ask("cuGraphEventWaitNodeGetEvent", add("record", "EventRecordNode", g, [], e), out_any())
    ask("cuGraphKernelNodeSetParams_v2", blank, kernel_node(fill, a, 1))
    ask("cuGraphNodeSetParams", blank, any_node(WAIT, after=word(e)))
    ask("cuGraphNodeSetParams", blank, any_node(EMPTY))
    child = add("child", "ChildGraphNode", g, [], graph("inner"))
    embedded = make("embedded", "cuGraphChildGraphNodeGetGraph", child, at=1)
    instantiate(embedded)
    allocate("late", embedded, [], allocation_node(16))
    ask("cuGraphDestroy", embedded)


@scenario
def graph_kernel_attributes():
    start()
    g, fields = graph(), kernel_node(kernel(load(), "nothing"))
    first, second = (add(name, "KernelNode_v2", g, [], fields) for name in ("first", "second"))

    def get(node, attribute):
        ask("cuGraphKernelNodeGetAttribute", node, attribute, out_fields("3i52x"))

    for attribute in range(18):
        get(first, attribute)
    for attribute, *value in [
        (2, 1),
        (3, 1),
        (4, 1, 1, 1),
        (5, 1),
        (5, 9),
        (6, 1),
        (8, -2),
        (8, -99),
        (9, 0),
        (10, 1),
        (10, 7),
        (14, 50),
        (14, 200),
        (0, 0),
        (99, 0),
    ]:
        given = packed(f"&{value}", f"{len(value)}i", *value)
        ask("cuGraphKernelNodeSetAttribute", first, attribute, given)
        get(first, attribute)
    window = packed("a window", "QQfii", alloc("a", 64), 64, 0.5, 2, 1)
    ask("cuGraphKernelNodeSetAttribute", first, 1, window)
    ask("cuGraphKernelNodeCopyAttributes", second, first)
    ask("cuGraphKernelNodeGetAttribute", second, 1, out_fields("QQ4xii36x"))
    ask("cuGraphKernelNodeSetParams_v2", second, fields)
    for attribute in (2, 8, 10):
        get(second, attribute)
    blank = empty("blank", g)
    get(blank, 2)
    ask("cuGraphKernelNodeCopyAttributes", blank, first)


@scenario
def user_objects():
    start()
    ended, seen = threading.Semaphore(0), []
    destroy = callback(lambda data: (seen.append(data), ended.release()), c.c_size_t)

    def destroyed(count):
        """The destructors run on another thread."""
        for _ in range(count):
            ended.acquire(timeout=20)
        note("destroyed so far", seen)

    for function, count, flags in [(destroy, 0, 1), (destroy, 1, 0), (destroy, 1, 3), (None, 1, 1)]:
        ask("cuUserObjectCreate", out_any(), 0, function, count, flags)
    first = make("first", "cuUserObjectCreate", 1, destroy, 2, 1)
    for count in (0, 1, 1 << 31):
        ask("cuUserObjectRetain", first, count)
    ask("cuUserObjectRetain", None, 1)
    for count in (0, 2):
        ask("cuUserObjectRelease", first, count)
    destroyed(0)
    ask("cuUserObjectRelease", first, 1)
    destroyed(1)
    second, g = make("second", "cuUserObjectCreate", 2, destroy, 1, 1), graph()
    empty("node", g)
    for count, flags in [(0, 0), (1, 2), (2, 0), (1, 1)]:
        ask("cuGraphRetainUserObject", g, second, count, flags)
    ask("cuGraphReleaseUserObject", g, second, 2)
    clone = make("clone", "cuGraphClone", g)
    executable = instantiate(clone)
    ask("cuGraphDestroy", g)
    ask("cuGraphDestroy", clone)
    run(executable)
    destroyed(0)
    ask("cuGraphExecDestroy", executable)
    ask("cuCtxSynchronize")
    destroyed(1)
