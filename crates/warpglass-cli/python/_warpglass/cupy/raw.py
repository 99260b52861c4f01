"""Checks each launch of a `RawKernel`, or of a `RawModule`'s function.

Those classes are compiled and cannot be changed. But both get their module from one function, and
launch whatever its `get_function` gives.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import cupy
from cupy._core import raw
from cupy.cuda import compiler, function

from _warpglass.cupy import arguments, signature
from _warpglass.findings import check_count

_driver = ctypes.CDLL(None)

# By the driver's handle of each module, which is never reused.
_sources: dict[int, signature.Source] = {}


def install() -> None:
    compile_module, get_raw_module = compiler._compile_module_with_cache, raw._get_raw_module

    @functools.wraps(compile_module)
    def noting_source(code: str, options: tuple[str, ...] = (), *rest: Any, **named: Any) -> Any:
        module = compile_module(code, options, *rest, **named)
        if isinstance(module, function.Module):
            _sources[module.ptr] = signature.Source(code, options, named.get("backend", "nvrtc"))
        return module

    @functools.wraps(get_raw_module)
    def checking(*given: Any, **named: Any) -> Any:
        return _Module(get_raw_module(*given, **named))

    compiler._compile_module_with_cache, raw._get_raw_module = noting_source, checking


class _Module(function.Module):  # type: ignore[misc]
    """Stands for a module, which stays the owner of its handle."""

    def __init__(self, inner: Any) -> None:
        super().__init__()
        self._inner = inner
        self._set_mapping(inner.mapping)

    @property
    def ptr(self) -> int:
        return int(self._inner.ptr)

    def get_global_var(self, name: str | bytes) -> Any:
        return self._inner.get_global_var(name)

    def get_function(self, name: str | bytes) -> _Function:
        return _Function(self._inner, name.decode() if isinstance(name, bytes) else name)


class _Function(function.Function):  # type: ignore[misc]
    def __init__(self, module: Any, symbol: str) -> None:
        super().__init__(module, symbol)
        self._symbol = symbol

    @functools.cached_property
    def _signature(self) -> signature.Signature:
        module = self.module.ptr
        return signature.of(module, self.ptr, self._symbol, _sources.get(module))

    def __call__(self, grid: Any, block: Any, args: Any, *rest: Any, **named: Any) -> None:
        # How CuPy launches its own kernels is not for the program to mend.
        caller = str(sys._getframe(1).f_globals.get("__name__"))
        values = () if caller.startswith(("cupy.", "cupyx.")) else self._checked(args)
        with _views_of(values):
            super().__call__(grid, block, args, *rest, **named)

    def _checked(self, args: Any) -> Sequence[Any]:
        name, parameters = self._signature
        values = list(args)
        check_count(name, str(self._signature), len(parameters), len(values))
        for number, (parameter, value) in enumerate(zip(parameters, values, strict=False), 1):
            if mismatch := arguments.compare(parameter, value):
                what = f"is `{parameter.type}`" if parameter.type else f"has {parameter.size} bytes"
                cause = f"argument {number} of `{self._signature}` {what}, but {mismatch.cause}"
                mismatch._replace(cause=cause).report(name)
        return values


@contextlib.contextmanager
def _views_of(values: Sequence[Any]) -> Iterator[None]:
    """Tells the virtual GPU which bytes the arrays of a launch have, if any of them is a view."""
    arrays = {index: it for index, it in enumerate(values) if isinstance(it, cupy.ndarray)}
    if all(it.base is None for it in arrays.values()):
        yield
        return
    try:
        for index, array in arrays.items():
            numbers = map(ctypes.c_uint64, (index, array.data.ptr, array.itemsize, array.ndim))
            axes = ctypes.c_int64 * array.ndim
            _driver.warpglassAddView(*numbers, axes(*array.shape), axes(*array.strides))
        yield
    finally:
        _driver.warpglassClearViews()
