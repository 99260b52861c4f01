"""Stands in for CuPy's wrappers of NVIDIA's closed libraries, which hold only machine code.

Importing one is harmless, as CuPy does that on paths that never call it. Calling it is refused.
"""

from __future__ import annotations

import functools
import importlib
import sys
import traceback
import zlib
from collections.abc import Callable
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import NoReturn

from _warpglass.findings import unsupported

_ON_HOST = "do this step on the host, as in `cupy.asarray({})`, or run it on a real GPU"
_SOLVER = ("cuSOLVER", _ON_HOST.format("numpy.linalg.solve(a.get(), b.get())"))

# By module: the library's name, and what to do without it.
LIBRARIES = {
    "cupy_backends.cuda.libs.cublas": ("cuBLAS", _ON_HOST.format("a.get() @ b.get()")),
    "cupy_backends.cuda.libs.cusolver": _SOLVER,
    "cupyx._cusolver": _SOLVER,
    "cupy_backends.cuda.libs.cusparse": ("cuSPARSE", _ON_HOST.format("a.get() @ x.get()")),
    "cupy.cuda.cufft": ("cuFFT", _ON_HOST.format("numpy.fft.fft(a.get())")),
}


def refusal(message: str, cure: str) -> Callable[..., NoReturn]:
    def refuse(*_: object, **__: object) -> NoReturn:
        if is_only_asking():
            raise ImportError(message)
        raise unsupported(message, cure)

    return refuse


def is_only_asking() -> bool:
    """Whether this call comes from `cupy.show_config`, which lists the libraries that work."""
    frames = traceback.walk_stack(sys._getframe())
    return any(frame.f_globals.get("__name__") == "cupyx._runtime" for frame, _ in frames)


class _Closed(ModuleType):
    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        library, cure = LIBRARIES[self.__name__]
        refuse = refusal(
            f"this needs {library}, which is machine code that the virtual GPU cannot run", cure
        )
        value: object = refuse
        if name.endswith("Error"):
            value = type(name, (RuntimeError,), {})
        elif name.startswith("CU"):
            # A constant is only ever compared, or passed to a function that refuses.
            value = zlib.crc32(name.encode()) >> 1
        elif name[0].isupper():
            value = type(name, (), {"__init__": refuse})
        setattr(self, name, value)
        return value


class _Maker(Loader):
    def __init__(self, make: Callable[[], ModuleType]) -> None:
        self._make = make

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return self._make()

    def exec_module(self, module: ModuleType) -> None:
        """It was complete when it was made."""


def find(name: str) -> ModuleSpec:
    return ModuleSpec(name, _Maker(functools.partial(_Closed, name)))


def alias(name: str, target: str) -> ModuleSpec:
    """Has the module `target` answer to `name`."""
    return ModuleSpec(name, _Maker(functools.partial(importlib.import_module, target)))


def ahead_of(package: ModuleType, *others: str) -> Callable[[str], object]:
    """A `__getattr__` for a package whose own would first load NVIDIA's library, or fail to."""
    usual = vars(package).get("__getattr__")

    def get(name: str) -> object:
        module = f"{package.__name__}.{name}"
        if module in LIBRARIES or module in others:
            return importlib.import_module(module)
        if usual:
            return usual(name)
        raise AttributeError(f"module {package.__name__!r} has no attribute {name!r}")

    return get
