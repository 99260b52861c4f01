"""Builds the arguments of the graph calls, and shows a graph's structure by its nodes' names."""

import ctypes as c
import struct

import harness
from harness import Named, Out, ask, cuda, name_of, note, params

KERNEL, COPY, FILL, HOST, CHILD, EMPTY, WAIT, RECORD = range(8)
ALLOCATE, FREE, VALUES = 10, 11, 12
ON_HOST, ON_DEVICE, UNIFIED = 1, 2, 4

# The driver uses a destroyed node's handle again, so the latest name counts.
_handles = {0: "NULL"}


def handle_name(value):
    return _handles.get(value or 0, "other")


def christen(value, name):
    _handles[value] = name
    return Named(value, name)


def make(name, function, *args, at=0):
    made = harness.make(name, function, *args, at=at)
    return christen(int(made), name) if made else made


def out_handle():
    return Out(c.c_uint64, handle_name)


def out_words(count, ctype=c.c_uint64, show=name_of):
    return Out(ctype * count, lambda words: f"[{' '.join(map(show, words))}]")


def packed(name, layout, *values):
    """A struct, which keeps alive whatever its fields point to."""
    cell = c.create_string_buffer(struct.pack(layout, *(value or 0 for value in values)), 512)
    return Named(c.addressof(cell), name, (cell, values))


def label(kind, *values):
    return f"{kind}({', '.join(str(getattr(value, 'name', value)) for value in values)})"


def array(*values):
    return packed(label("", *values), f"{len(values)}Q", *values) if values else None


def edge_data(*triples):
    """Each edge's ports and type."""
    return packed(label("data", *triples), "3B5x" * len(triples), *sum(triples, ()))


def kernel_node(function, *values, block=1, shared=0, kernel=None, context=None):
    arguments = params(*values) if values else None
    name = label("kernel", function or kernel, block, shared, *values)
    shape = (1, 1, 1, block, 1, 1, shared)
    return packed(name, "Q7I4Q", function, *shape, arguments, None, kernel, context)


def copy_node(to, source, width, rows=1, kinds=(ON_DEVICE, ON_DEVICE)):
    def end(address, kind):
        host, device = (address, 0) if kind == ON_HOST else (0, address)
        return (0, 0, 0, 0, kind, host, device, 0, 0, 16 if rows > 1 else 0, 0)

    fields = (*end(source, kinds[1]), *end(to, kinds[0]), width, rows, 1)
    return packed(label("copy", to, source, width, rows, kinds), "25Q", *fields)


def fill_node(to, value, width, size=4, rows=1, pitch=0):
    fields = (to, pitch, value, size, width, rows)
    return packed(label("fill", *fields), "QQIIQQ", *fields)


def host_node(function, data):
    return packed(label("host", function, data), "QQ", function, data)


def allocation_node(size, kind=1, handles=0, location=(1, 0), access=None):
    name = label("allocation", size, kind, handles, location, access)
    access = access and packed("access", "3I", *access)
    return packed(name, "4I72x4Q", kind, handles, *location, access, bool(access), size, 0)


def operations(*each):
    """Each is an operation's number, an address, a value and flags."""
    return packed(label("ops", *(label("", *it) for it in each)), "6Q" * len(each), *flatten(each))


def flatten(each):
    return [field for fields in each for field in (*fields, 0, 0)]


def any_node(kind, fields=None, size=0, before=b"", after=b""):
    """A `CUgraphNodeParams` around the first `size` bytes of `fields`."""
    body = before + (c.string_at(int(fields), size) if fields else b"") + after
    made = packed(label("node", kind, fields), "I12x232s8x", kind, body + b"\0")
    return Named(int(made), made.name, (made, fields))


def word(value):
    return struct.pack("Q", value)


def graph(name="graph"):
    return make(name, "cuGraphCreate", 0)


def add(name, kind, to, after, *args):
    return make(name, f"cuGraphAdd{kind}", to, array(*after), len(after), *args)


def empty(name, to, *after):
    return add(name, "EmptyNode", to, after)


def allocate(name, to, after, fields, offset=112, kind="MemAllocNode"):
    """Adds an allocation node. Returns it and its address."""
    node = add(f"new_{name}", kind, to, after, fields)
    address = c.c_uint64.from_address(int(fields) + offset).value
    return node, harness.named(address, name) if address else Named(0, name)


def depend(to, earlier, later, verb="Add"):
    return ask(f"cuGraph{verb}Dependencies", to, array(earlier), array(later), 1)


def instantiate(source, flags=0, name="executable"):
    return make(name, "cuGraphInstantiateWithFlags", source, flags)


def run(executable, on=None):
    ask("cuGraphLaunch", executable, on)
    ask("cuCtxSynchronize")


def listing(function, *args, room=8, arrays=1, data=None):
    """Asks for a list, with room for so many entries. Unwritten entries show as `other`."""
    outs = [out_words(room, show=handle_name) for _ in range(arrays)]
    for out in outs:
        out.cell[:] = [1] * room
    count = Out(c.c_size_t, label=f"&{room}")
    count.cell.value = room
    extra = {None: [], False: [None], True: [out_words(room, show=hex)]}[data]
    ask(function, *args, *outs, *extra, count)


def name_nodes(source, prefix):
    """Names the nodes that the driver made, in its order, and records their types."""
    nodes, count = (c.c_uint64 * 32)(), c.c_size_t(32)
    cuda.cuGraphGetNodes(c.c_uint64(source), nodes, c.byref(count))
    found = [christen(nodes[index], f"{prefix}{index}") for index in range(count.value)]
    kinds = [c.c_int() for _ in found]
    for node, kind in zip(found, kinds, strict=True):
        cuda.cuGraphNodeGetType(c.c_uint64(node), c.byref(kind))
    note(f"the types of the nodes of {source.name}", [kind.value for kind in kinds])
    return found


def edges(source, data=None):
    suffix = "" if data is None else "_v2"
    listing(f"cuGraphGetEdges{suffix}", source, arrays=2, data=data)


def field(value):
    return handle_name(value) if value in _handles and value else address_or_number(value)


def address_or_number(value):
    return str(value) if value < 1 << 16 else name_of(value)


def out_fields(layout):
    """A struct's fields: small numbers as they are, and addresses and handles by name."""
    size = struct.calcsize(layout)
    return Out(c.c_ubyte * size, lambda data: " ".join(map(field, struct.unpack(layout, data))))


def start():
    primary = harness.start()
    return christen(int(primary), "primary")


def kernel(module, name):
    return christen(int(harness.kernel(module, name)), name)
