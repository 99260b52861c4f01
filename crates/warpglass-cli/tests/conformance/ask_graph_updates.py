"""Changing an executable graph, and looking into a capture."""

import ctypes as c

from graph_harness import (
    EMPTY,
    KERNEL,
    ON_DEVICE,
    ON_HOST,
    add,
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
    handle_name,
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
)
from harness import (
    Out,
    alloc,
    ask,
    callback,
    cuda,
    event,
    fetch,
    host,
    launch,
    load,
    note,
    out_any,
    out_int,
    params,
    scenario,
    stream,
)


def update(executable, source):
    info = packed("&", "3Q", 99, 1, 1)
    ask("cuGraphExecUpdate_v2", executable, source, info)
    result, node, earlier = (c.c_uint64 * 3).from_address(info)
    note("the update's result", f"{result & 0xFF} {handle_name(node)} {handle_name(earlier)}")


@scenario
def graph_node_updates():
    primary = start()
    module, a, b, h = load(), alloc("a", 32), alloc("b", 32), host("h")
    fill, tiled, seen = kernel(module, "fill"), kernel(module, "nothing"), []
    pinned = make("pinned", "cuMemAllocHost_v2", 32)
    note_it, e, f = callback(seen.append, c.c_size_t), event("e"), event("f")
    g, inner = graph(), graph("inner")
    add("tail", "MemsetNode", inner, [], fill_node(a + 12, 9, 1), primary)
    zero = add("zero", "MemsetNode", g, [], fill_node(a, 1, 8), primary)
    rows = add("rows", "MemsetNode", g, [], fill_node(b, 1, 4, rows=2, pitch=16), primary)
    node = add("launch", "KernelNode_v2", g, [zero], kernel_node(fill, a, 7))
    child = add("child", "ChildGraphNode", g, [node], inner)
    copy = add("copy", "MemcpyNode", g, [child, rows], copy_node(b, a, 16), primary)
    wide = add("wide", "MemcpyNode", g, [copy], copy_node(a, b, 4, rows=2), primary)
    call = add("call", "HostNode", g, [wide], host_node(note_it, 1))
    record = add("record", "EventRecordNode", g, [call], e)
    wait, blank = add("wait", "EventWaitNode", g, [], f), empty("blank", g)
    executable = instantiate(g)

    def change(kind, *args):
        ask(f"cuGraphExec{kind}", executable, *args)

    change("KernelNodeSetParams_v2", node, kernel_node(tiled))
    change("KernelNodeSetParams_v2", node, kernel_node(fill, a, 7, block=2048))
    change("KernelNodeSetParams_v2", zero, kernel_node(tiled))
    change("KernelNodeSetParams", node, kernel_node(fill, a, 8, block=2))
    for fields in [
        fill_node(a, 2, 4),
        fill_node(a, 2, 4, size=1),
        fill_node(a, 2, 0),
        fill_node(pinned, 2, 8),
        fill_node(a, 2, 2, rows=2, pitch=16),
        fill_node(a, 2, 8),
    ]:
        change("MemsetNodeSetParams", zero, fields, primary)
    for fields in [
        fill_node(b, 3, 2, rows=2, pitch=16),
        fill_node(b, 3, 4),
        fill_node(b, 3, 4, rows=2, pitch=16),
    ]:
        change("MemsetNodeSetParams", rows, fields, primary)
    for fields in [
        copy_node(b, a, 0),
        copy_node(b, a, 4, rows=2),
        copy_node(b, h, 4, kinds=(ON_DEVICE, ON_HOST)),
        copy_node(b, pinned, 4, kinds=(ON_DEVICE, ON_HOST)),
        copy_node(b, a, 4, kinds=(4, 4)),
        copy_node(b + 4, a, 20),
    ]:
        change("MemcpyNodeSetParams", copy, fields, primary)
    change("MemcpyNodeSetParams", wide, copy_node(a, b, 4), primary)
    change("MemcpyNodeSetParams", wide, copy_node(a, b, 4, rows=2), primary)
    change("HostNodeSetParams", call, host_node(note_it, 2))
    change("EventRecordNodeSetEvent", record, f)
    change("EventWaitNodeSetEvent", wait, e)
    change("EventWaitNodeSetEvent", record, e)
    change("ChildGraphNodeSetParams", child, graph("hollow"))
    twin = graph("twin")
    add("tail", "MemsetNode", twin, [], fill_node(a + 12, 5, 1), primary)
    change("ChildGraphNodeSetParams", child, twin)
    change("NodeSetParams", blank, any_node(EMPTY))
    run(executable)
    fetch(b, 32)
    note("the host function saw", seen)
    ask("cuGraphMemsetNodeGetParams", zero, out_fields("QQIIQQ"))
    for each in (node, zero, copy, call, child, blank, record):
        ask("cuGraphNodeSetEnabled", executable, each, 0)
        ask("cuGraphNodeGetEnabled", executable, each, out_int())
    ask("cuGraphNodeSetEnabled", executable, zero, 7)
    ask("cuGraphNodeGetEnabled", executable, zero, out_int())
    change("NodeSetParams", node, any_node(KERNEL, kernel_node(fill, a + 4, 6), 72))
    ask("cuGraphNodeGetEnabled", executable, node, out_int())
    run(executable)
    fetch(a)
    (tail,) = name_nodes(make("embedded", "cuGraphChildGraphNodeGetGraph", child, at=1), "tail")
    change("MemsetNodeSetParams", tail, fill_node(a + 12, 4, 1), primary)
    ask("cuGraphNodeGetEnabled", executable, tail, out_int())
    run(executable)
    fetch(a)
    late = add("late", "KernelNode_v2", g, [], kernel_node(tiled))
    change("KernelNodeSetParams_v2", late, kernel_node(tiled))
    ask("cuGraphNodeSetEnabled", executable, late, 0)


@scenario(correct=True)
def graph_updates():
    """A program may try an update, and instantiate afresh if it fails."""
    primary = start()
    module, a, h = load(), alloc("a", 32), host("h")
    fill, nothing = kernel(module, "fill"), kernel(module, "nothing")

    def build(links, value=1, launched=None, filled=None, copied=None, order="kfc"):
        g, nodes = graph(), {}
        kinds = {
            "k": ("KernelNode_v2", launched or kernel_node(fill, a, value)),
            "f": ("MemsetNode", filled or fill_node(a + 4, value, 1), primary),
            "c": ("MemcpyNode", copied or copy_node(a + 8, a, 8), primary),
            "e": ("EmptyNode",),
        }
        for name in order:
            nodes[name] = add(name, kinds[name][0], g, [], *kinds[name][1:])
        for earlier, later in links.split():
            depend(g, nodes[earlier], nodes[later])
        return g, nodes

    first, nodes = build("kc fc")
    executable = instantiate(first)
    for links, changes in [
        ("kc fc", {"launched": kernel_node(nothing)}),
        ("kc fc", {"order": "cfk"}),
        ("fc kc", {}),
        ("kc", {}),
        ("kf fc", {}),
        ("kc fc kf", {}),
        ("kc fc", {"order": "kfce"}),
        ("kc ec", {"order": "kec"}),
        ("kc fc", {"filled": fill_node(a + 16, 1, 1, rows=2, pitch=8)}),
        ("kc fc", {"copied": copy_node(h, a, 8, kinds=(ON_HOST, ON_DEVICE))}),
        ("kc fc", {"copied": copy_node(a + 8, a, 4, rows=2)}),
        ("kc fc", {"value": 2}),
    ]:
        update(executable, build(links, **changes)[0])
    run(executable)
    fetch(a)
    ask("cuGraphNodeSetEnabled", executable, nodes["f"], 0)
    again, twins = build("kc fc", 3)
    ask("cuGraphExecUpdate", executable, again, out_handle(), out_int())
    ask("cuGraphNodeGetEnabled", executable, nodes["f"], out_int())
    run(executable)
    fetch(a)
    ask("cuGraphKernelNodeSetAttribute", twins["k"], 8, packed("&-1", "i", -1))
    update(executable, again)
    update(instantiate(first, 8, "by_priority"), again)
    ask("cuGraphKernelNodeSetAttribute", twins["k"], 2, packed("&1", "i", 1))
    update(executable, again)
    loose = instantiate(build("", order="kf")[0], name="loose")
    for links, order in [("", "kf"), ("", "fk"), ("kf", "kf")]:
        update(loose, build(links, order=order)[0])
    flat = copy_node(a + 8, a, 4, rows=2)
    wide = instantiate(build("", copied=flat, order="c")[0], name="wide")
    for copied in (flat, copy_node(a + 4, a, 4, rows=2), copy_node(a + 8, a, 8, rows=2)):
        update(wide, build("", copied=copied, order="c")[0])


def capture_info(on):
    """Records the graph that a stream is captured into, and the nodes that its next will follow."""
    status, source, count = c.c_int(), c.c_uint64(), c.c_size_t()
    nodes, data = c.POINTER(c.c_uint64)(), c.POINTER(c.c_uint64)()
    outs = map(c.byref, (source, nodes, data, count))
    code = cuda.cuStreamGetCaptureInfo_v3(c.c_uint64(on), c.byref(status), None, *outs)
    last = [f"{handle_name(nodes[index])}:{data[index]:x}" for index in range(count.value)]
    note(f"the capture of {on.name}", (code, status.value, handle_name(source.value), last))


def begin(on, name="graph"):
    ask("cuStreamBeginCapture_v2", on, 2)
    found = Out(c.c_uint64, lambda _: "_")
    ask("cuStreamGetCaptureInfo_v2", on, out_int(), None, found, None, None)
    return christen(found.cell.value, name)


def fork(e, earlier, later):
    ask("cuEventRecord", e, earlier)
    ask("cuStreamWaitEvent", later, e, 0)


@scenario(correct=True)
def captured_structure():
    start()
    module, a, h = load(), alloc("a", 32), host("h")
    fill, nothing = kernel(module, "fill"), kernel(module, "nothing")
    s, e, outer = stream("s"), event("e"), event("outer")
    t = make("t", "cuStreamCreateWithPriority", 0, -2)
    g = begin(s)
    capture_info(s)
    ask("cuMemsetD16Async", a, 3, 16, s)
    fork(e, s, t)
    launch(fill, a, 5, on=t)
    ask("cuMemcpyHtoDAsync_v2", a + 4, h, 4, s)
    fork(e, t, s)
    nodes = name_nodes(g, "n")
    capture_info(s)
    ask("cuMemcpyAsync", a + 8, a, 4, s)
    ask("cuStreamWaitEvent", s, e, 0)
    name_nodes(g, "n")
    capture_info(s)
    ask("cuEventRecordWithFlags", outer, s, 1)
    ask("cuStreamWaitEvent", s, outer, 1)
    ask("cuStreamWriteValue32_v2", s, a + 12, 9, 0)
    last = name_nodes(g, "n")[-1]
    by_hand = add("by_hand", "KernelNode_v2", g, [last], kernel_node(nothing))
    ask("cuStreamUpdateCaptureDependencies", s, array(by_hand, last), 2, 0)
    capture_info(s)
    ask("cuStreamUpdateCaptureDependencies_v2", s, array(by_hand), edge_data((1, 0, 1)), 1, 1)
    capture_info(s)
    launch(nothing, on=s)
    ask("cuStreamEndCapture", s, out_handle())
    capture_info(s)
    every = name_nodes(g, "n")
    for node in every:
        listing("cuGraphNodeGetDependencies_v2", node, room=2, data=True)
    ask("cuGraphMemsetNodeGetParams", nodes[0], out_fields("QQIIQQ"))
    ask("cuGraphKernelNodeGetAttribute", nodes[1], 8, out_fields("i60x"))
    for node in every[2:4]:
        ask("cuGraphMemcpyNodeGetParams", node, out_fields("25Q"))
    run(instantiate(g), s)
    ask("cuEventQuery", outer)
    fetch(a)

    g = graph("given")
    root = empty("root", g)
    empty("aside", g)
    ask("cuStreamBeginCaptureToGraph", s, g, array(root), None, 1, 0)
    capture_info(s)
    ask("cuMemsetD2D8Async", a, 16, 1, 4, 2, s)
    ask("cuMemsetD8Async", a, 1, 0, s)
    ask("cuStreamUpdateCaptureDependencies", s, None, 0, 1)
    launch(nothing, on=s)
    early = packed("early", "QQ", 6, 1)
    config = packed("config", "7IQQI", 1, 1, 1, 1, 1, 1, 0, s, early, 1)
    ask("cuLaunchKernelEx", config, nothing, None, None)
    ask("cuLaunchCooperativeKernel", fill, 1, 1, 1, 1, 1, 1, 0, s, params(a + 8, 1))
    ask("cuStreamEndCapture", s, out_handle())
    ask("cuGraphKernelNodeGetAttribute", name_nodes(g, "m")[-1], 2, out_fields("i60x"))
    edges(g, True)


@scenario
def captured_structure_misuse():
    start()
    nothing, s, t, e = kernel(load(), "nothing"), stream("s"), stream("t"), event("e")
    other = graph("another")
    stranger, executable = empty("stranger", other), instantiate(other)
    managed = make("managed", "cuMemAllocManaged", 16, 1)
    ask("cuStreamUpdateCaptureDependencies", s, None, 0, 0)
    ask("cuStreamBeginCaptureToGraph", s, None, None, None, 0, 0)
    ask("cuStreamBeginCaptureToGraph", s, graph(), array(stranger), None, 1, 0)
    ask("cuStreamEndCapture", s, out_any())
    for mistake in [
        lambda g, node: ask("cuGraphDestroy", g),
        lambda g, node: ask("cuGraphDestroyNode", node),
        lambda g, node: instantiate(g),
        lambda g, node: ask("cuGraphClone", out_any(), g),
        lambda g, node: (
            ask("cuStreamBeginCaptureToGraph", t, g, None, None, 0, 2),
            ask("cuStreamEndCapture", t, out_any()),
        ),
        lambda g, node: ask("cuStreamUpdateCaptureDependencies", s, array(stranger), 1, 0),
        lambda g, node: ask("cuStreamUpdateCaptureDependencies", s, array(node), 1, 2),
        lambda g, node: ask("cuStreamUpdateCaptureDependencies", s, array(node, node), 2, 1),
        lambda g, node: ask(
            "cuStreamGetCaptureInfo_v3", s, out_int(), None, None, None, out_any(), None
        ),
        lambda g, node: ask("cuGraphLaunch", executable, s),
        lambda g, node: ask("cuGraphUpload", executable, s),
        lambda g, node: ask("cuMemPrefetchAsync", managed, 16, 0, s),
        lambda g, node: (
            fork(e, s, t),
            launch(nothing, on=t),
            ask("cuStreamUpdateCaptureDependencies", t, None, 0, 1),
        ),
    ]:
        g = begin(s)
        launch(nothing, on=s)
        mistake(g, name_nodes(g, "n")[0])
        ask("cuStreamEndCapture", s, out_any())
    ask("cuStreamBeginCaptureToGraph", s, other, None, None, 0, 2)
    ask("cuStreamEndCapture", s, None)
    ask("cuStreamIsCapturing", s, out_int())
