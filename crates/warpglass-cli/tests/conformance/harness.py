"""Calls the CUDA driver and writes down each call with its answer, in words that hold on any run.

Addresses and handles differ from run to run, so each is given a name when the driver returns it
and is written by that name afterwards.
"""

import ctypes as c
import os
from pathlib import Path

HERE = Path(__file__).resolve().parent
SCENARIOS = {}

cuda = c.CDLL("libcuda.so.1")
_transcript = None
_names = {}


def scenario(function=None, *, name=None, correct=False):
    """Registers a scenario. A `correct` one does nothing that a correct program would not."""

    def register(function):
        function.correct = correct
        SCENARIOS[name or function.__name__] = function
        return function

    return register(function) if function else register


def begin(descriptor):
    global _transcript
    _transcript = descriptor


def _write(text):
    os.write(_transcript, text.encode())


def note(question, answer):
    _write(f"{question} -> {answer}\n")


class Named(int):
    """An address or a handle."""

    def __new__(cls, value, name, keep=None):
        self = super().__new__(cls, value)
        self.name, self.keep = name, keep
        return self

    def __add__(self, offset):
        return Named(int(self) + offset, f"{self.name}+{offset}", self)


def named(value, name, keep=None):
    _names.setdefault(value, name)
    return Named(value, name, keep)


def name_of(value):
    if not value:
        return "NULL"
    base = max((known for known in _names if 0 <= value - known < 4096), default=None)
    if base is None:
        return "other"
    return _names[base] + (f"+{value - base}" if value != base else "")


def host(name, size=4096, offset=0):
    """Zeroed pageable memory, `offset` bytes into a page."""
    buffer = c.create_string_buffer(size + 12288)
    return named(-(-c.addressof(buffer) // 4096) * 4096 + offset, name, buffer)


def pointer(value, name):
    """The address of a ctypes value."""
    return Named(c.addressof(value), name, value)


def callback(function, *types):
    wrapped = c.CFUNCTYPE(None, *types)(function)
    return Named(c.cast(wrapped, c.c_void_p).value, "callback", wrapped)


class Out:
    """A result parameter, with the way to show it."""

    def __init__(self, ctype, show=str, label="&"):
        self.cell, self.show, self.label = ctype(), show, label

    def result(self):
        return self.show(getattr(self.cell, "value", self.cell))


def out_int():
    return Out(c.c_int)


def out_size():
    return Out(c.c_size_t)


def out_known():
    """An address or handle that may have been seen before."""
    return Out(c.c_uint64, name_of)


def out_any():
    """A result that is different on every run."""
    return Out(c.c_char * 256, lambda _: "_")


def out_text():
    return Out(c.c_char_p, lambda text: repr(text.decode()) if text else "NULL")


def error_name(code):
    text = c.c_char_p()
    cuda.cuGetErrorName(code, c.byref(text))
    return text.value.decode().removeprefix("CUDA_").removeprefix("ERROR_") if text else str(code)


def _show(arg):
    match arg:
        case None:
            return "NULL"
        case Named():
            return arg.name
        case Out():
            return arg.label
        case bytes():
            return repr(arg.decode())
        case _:
            return hex(arg) if arg >= 1 << 31 else str(arg)


def _convert(arg):
    match arg:
        case Out():
            return c.byref(arg.cell)
        case int():
            return c.c_uint64(arg)
        case _:
            return arg


def ask(function, *args):
    """Calls `function` and records its status and results. True if it succeeded."""
    _write(f"{function}({', '.join(map(_show, args))}) -> ")
    code = getattr(cuda, function)(*map(_convert, args))
    results = [] if code else [arg.result() for arg in args if isinstance(arg, Out)]
    _write(" ".join([error_name(code), *filter(None, results)]) + "\n")
    return code == 0


def make(name, function, *args, at=0):
    """Calls a function that returns an address or handle through parameter `at`, and names it."""
    out = Out(c.c_uint64, lambda value: "" if value else "NULL", f"&{name}")
    ask(function, *args[:at], out, *args[at:])
    return named(out.cell.value, name) if out.cell.value else Named(0, name)


def start():
    ask("cuInit", 0)
    primary = make("primary", "cuDevicePrimaryCtxRetain", 0)
    ask("cuCtxSetCurrent", primary)
    return primary


def text(name, source):
    return pointer(c.create_string_buffer(source), name)


def kernels_ptx():
    return text("kernels.ptx", (HERE / "kernels.ptx").read_bytes())


def load():
    return make("module", "cuModuleLoadData", kernels_ptx())


def kernel(module, name):
    return make(name, "cuModuleGetFunction", module, name.encode())


def alloc(name, size):
    return make(name, "cuMemAlloc_v2", size)


def stream(name, flags=0):
    return make(name, "cuStreamCreate", flags)


def event(name, flags=0):
    return make(name, "cuEventCreate", flags)


def params(*values):
    """A `kernelParams` array; every value is held in 64 little-endian bytes."""
    cells = [(c.c_uint64 * 8)(value) for value in values]
    array = (c.c_void_p * len(cells))(*map(c.addressof, cells))
    return Named(c.addressof(array), f"[{', '.join(map(_show, values))}]", (array, cells))


def launch(function, *values, grid=(1, 1, 1), block=(1, 1, 1), shared=0, on=None):
    arguments = params(*values) if values else None
    return ask("cuLaunchKernel", function, *grid, *block, shared, on, arguments, None)


def peek(address, size=16):
    """Records what host memory holds."""
    note(f"{size} bytes at {address.name}", c.string_at(int(address), size).hex())


def fetch(address, size=16):
    """Records what device memory holds."""
    ask("cuMemcpyDtoH_v2", Out(c.c_ubyte * size, lambda data: bytes(data).hex()), address, size)
