"""Faulty graphs, each with a correct twin: `python3 graphs.py faulty|correct CASE...`."""

import ctypes as c
import random
import struct
import sys

from driver import alloc, call, made_by, size_t, start, stream, sync, u64, zeros

CASES = {}


def case(function):
    CASES[function.__name__] = function


def graph():
    return made_by("cuGraphCreate", c.c_void_p, 0)


def add(kind, to, after, *args):
    nodes = (c.c_void_p * len(after))(*after)
    return made_by(f"cuGraphAdd{kind}Node", c.c_void_p, to, nodes, size_t(len(after)), *args)


def fill(to, after, address):
    return add("Memset", to, after, struct.pack("QQIIQQ", address, 0, 1, 4, 1, 1), None)


def copy(to, after, destination, source):
    def end(address):
        return (0, 0, 0, 0, 4, 0, address, 0, 0, 0, 0)

    return add(
        "Memcpy", to, after, struct.pack("25Q", *end(source), *end(destination), 4, 1, 1), None
    )


def allocate(to):
    fields = c.create_string_buffer(struct.pack("4I88xQQ", 1, 0, 1, 0, 4, 0))
    return add("MemAlloc", to, [], fields), struct.unpack_from("Q", fields, 112)[0]


def instantiate(source):
    return made_by("cuGraphInstantiateWithFlags", c.c_void_p, source, u64(0))


def launch(source):
    executable, on = instantiate(source), stream()
    for _ in range(2):
        call("cuGraphLaunch", executable, on)


@case
def child_graph(faulty):
    x, outer, inner = alloc(4).value, graph(), graph()
    add("Empty", inner, [])
    fill(inner, [], x)
    child = add("ChildGraph", outer, [fill(outer, [], x)], inner)
    fill(outer, [] if faulty else [child], x)
    fill(outer, [add("ChildGraph", outer, [child], graph())], alloc(4).value)
    launch(outer)


@case
def pageable_copy(faulty):
    x, g = zeros(4).value, graph()
    kept.append(c.c_int())
    down = copy(g, [], c.addressof(kept[-1]), x)
    fill(g, [] if faulty else [down], x)
    launch(g)


@case
def host_node(faulty):
    x, g = alloc(4).value, graph()
    kept.append(c.CFUNCTYPE(None, c.c_void_p)(lambda _: None))
    first = fill(g, [], x)
    add("Host", g, [first], struct.pack("QQ", c.cast(kept[-1], c.c_void_p).value, 0))
    fill(g, [] if faulty else [first], x)
    launch(g)


@case
def use_beside_allocation(faulty):
    g = graph()
    made, x = allocate(g)
    add("MemFree", g, [made, fill(g, [] if faulty else [made], x)], u64(x))
    launch(g)


@case
def free_beside_use(faulty):
    g = graph()
    made, x = allocate(g)
    used = fill(g, [made], x)
    add("MemFree", g, [made if faulty else used], u64(x))
    launch(g)


@case
def two_executables(faulty):
    """Launches of one executable graph follow each other, on whichever streams."""
    g = graph()
    fill(g, [], alloc(4).value)
    first = instantiate(g)
    for executable in (first, instantiate(g) if faulty else first):
        call("cuGraphLaunch", executable, stream())


@case
def use_after_free_node(faulty):
    g = graph()
    made, x = allocate(g)
    if faulty:
        add("MemFree", g, [made], u64(x))
    call("cuGraphLaunch", instantiate(g), None)
    call("cuMemsetD32_v2", u64(x), 0, size_t(1))


def random_graphs(joined):
    """Launches the graphs in which a path joins the two nodes that fill a word, or the others."""
    random.seed(1)
    for _ in range(200):
        count, density, g = random.randint(2, 24), random.random() / 3, graph()
        x, (first, second) = alloc(4).value, sorted(random.sample(range(count), 2))
        nodes, reached = {}, {first}
        for index in random.sample(range(count), count):
            writes = index in (first, second)
            nodes[index] = fill(g, [], x) if writes else add("Empty", g, [])
        for later in range(count):
            for earlier in (it for it in range(later) if random.random() < density):
                ends = c.byref(nodes[earlier]), c.byref(nodes[later])
                call("cuGraphAddDependencies", g, *ends, size_t(1))
                reached |= {later} if earlier in reached else set()
        if (second in reached) == joined:
            call("cuGraphLaunch", instantiate(g), None)
            sync()
            yield g


if __name__ == "__main__":
    start()
    kept = []
    if sys.argv[2:] == ["random"]:
        print(len(list(random_graphs(sys.argv[1] == "correct"))))
        sys.exit()
    for name in sys.argv[2:]:
        CASES[name](sys.argv[1] == "faulty")
        sync()
    print(*sys.argv[2:] or CASES)
