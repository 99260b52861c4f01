"""Memory that graphs allocate and free."""

from ask_graph_updates import update
from graph_harness import (
    ALLOCATE,
    CHILD,
    FREE,
    add,
    allocate,
    allocation_node,
    any_node,
    copy_node,
    depend,
    empty,
    fill_node,
    graph,
    instantiate,
    make,
    out_fields,
    packed,
    run,
    start,
    word,
)
from harness import alloc, ask, fetch, out_any, out_known, out_size, scenario, stream


def accounts():
    for attribute in range(4):
        ask("cuDeviceGetGraphMemAttribute", 0, attribute, out_size())


@scenario(correct=True)
def graph_memory():
    primary = start()
    a, s, g = alloc("a", 16), stream("s"), graph()
    accounts()
    new, scratch = allocate("scratch", g, [], allocation_node(16, access=(1, 0, 3)))
    fill = add("fill", "MemsetNode", g, [new], fill_node(scratch, 3, 4), primary)
    copy = add("copy", "MemcpyNode", g, [fill], copy_node(a, scratch, 16), primary)
    free = add("free", "MemFreeNode", g, [copy], scratch)
    ask("cuGraphMemAllocNodeGetParams", new, out_fields("4I80x3Q"))
    ask("cuGraphMemFreeNodeGetParams", free, out_known())
    executable = instantiate(g)
    accounts()
    for _ in range(2):
        run(executable, s)
    fetch(a)
    accounts()
    ask("cuDeviceGraphMemTrim", 0)
    accounts()
    for attribute in (1, 3):
        ask("cuDeviceSetGraphMemAttribute", 0, attribute, packed("&0", "Q", 0))
    accounts()
    ask("cuGraphExecDestroy", executable)

    maker, taker = graph("maker"), graph("taker")
    fields = any_node(ALLOCATE, allocation_node(40 << 20), 120)
    new, kept = allocate("kept", maker, [], fields, offset=128, kind="Node")
    add("fill", "MemsetNode", maker, [new], fill_node(kept, 4, 4), primary)
    copy = add("copy", "MemcpyNode", taker, [], copy_node(a, kept, 16), primary)
    add("free", "Node", taker, [copy], any_node(FREE, after=word(kept)))
    making, taking = instantiate(maker, 1, "making"), instantiate(taker, 0, "taking")
    for _ in range(2):
        run(making, s)
    ask("cuDeviceGraphMemTrim", 0)
    accounts()
    run(taking, s)
    fetch(a)
    run(making, s)
    ask("cuGraphExecDestroy", making)
    ask("cuGraphDestroy", maker)
    fetch(kept)
    ask("cuMemFree_v2", kept)
    ask("cuDeviceGraphMemTrim", 0)
    accounts()

    inner, outer = graph("inner"), graph("outer")
    new, moved = allocate("moved", inner, [], allocation_node(16))
    fill = add("fill", "MemsetNode", inner, [new], fill_node(moved, 5, 4), primary)
    add("child", "Node", outer, [], any_node(CHILD, after=word(inner) + word(1)))
    run(instantiate(outer), s)
    fetch(moved)
    ask("cuMemFreeAsync", moved, s)


@scenario
def graph_memory_misuse():
    start()
    a, s, g = alloc("a", 16), stream("s"), graph()
    for fields in [
        allocation_node(0),
        allocation_node(16, kind=0),
        allocation_node(16, handles=1),
        allocation_node(16, location=(1, 7)),
        allocation_node(16, location=(0, 0)),
        None,
    ]:
        add("node", "MemAllocNode", graph(), [], fields)
    blank = empty("blank", g)
    fields = allocation_node(16)
    new, kept = allocate("kept", g, [blank], fields)
    for address in (None, a, kept + 4):
        add("free", "MemFreeNode", g, [new], address)
    ask("cuGraphDestroyNode", blank)
    ask("cuGraphDestroyNode", new)
    depend(g, blank, new, "Remove")
    ask("cuGraphClone", out_any(), g)
    add("child", "ChildGraphNode", graph("parent"), [], g)
    ask("cuGraphNodeSetParams", new, any_node(ALLOCATE, allocation_node(16), 120))
    ask("cuMemFreeAsync", kept, s)
    executable = instantiate(g)
    instantiate(g, name="second")
    for _ in range(2):
        run(executable, s)
    for _ in range(2):
        ask("cuMemFree_v2", kept)
    run(executable, s)
    ask("cuMemFreeAsync", kept, s)
    update(executable, g)
    taker = graph("taker")
    add("free", "MemFreeNode", taker, [], kept)
    add("free", "MemFreeNode", taker, [], kept)
    add("free", "MemFreeNode", graph("another"), [], kept)
    add("free", "MemFreeNode", g, [new], kept)
    run(instantiate(taker, name="taking"), s)
    g = graph()
    new, scratch = allocate("scratch", g, [], allocation_node(16))
    add("early", "MemFreeNode", g, [], scratch)
    add("free", "MemFreeNode", g, [new], scratch)
    add("free", "MemFreeNode", graph("another"), [], scratch)
    for attribute, value in [(0, 0), (1, 5), (9, 0)]:
        ask("cuDeviceSetGraphMemAttribute", 0, attribute, packed(f"&{value}", "Q", value))
    ask("cuDeviceGetGraphMemAttribute", 0, 9, out_size())
    ask("cuDeviceGetGraphMemAttribute", 7, 0, out_size())
    ask("cuDeviceGraphMemTrim", 7)
    inner = graph("inner")
    moved = any_node(CHILD, after=word(inner) + word(1))
    add("child", "Node", graph("outer"), [], moved)
    add("child", "Node", graph("another"), [], moved)
    add("child", "ChildGraphNode", graph("another"), [], inner)
    instantiate(inner)
    allocate("late", inner, [], allocation_node(16))
    ask("cuGraphDestroy", inner)


@scenario(correct=True)
def captured_memory_update():
    """Each capture allocates anew, and its graph updates the first one's executable."""
    start()
    a, s, executable = alloc("a", 16), stream("s"), None
    for value in (1, 2):
        ask("cuStreamBeginCapture_v2", s, 0)
        scratch = make("scratch", "cuMemAllocAsync", 16, s)
        ask("cuMemsetD32Async", scratch, value, 4, s)
        ask("cuMemcpyDtoDAsync_v2", a, scratch, 16, s)
        ask("cuMemFreeAsync", scratch, s)
        g = make("graph", "cuStreamEndCapture", s, at=1)
        if executable:
            update(executable, g)
        else:
            executable = instantiate(g)
        ask("cuGraphDestroy", g)
        run(executable, s)
        fetch(a)
