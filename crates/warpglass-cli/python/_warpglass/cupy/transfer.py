"""Copies for work that is done on the host in a library's place, in the current stream's order."""

from __future__ import annotations

from typing import Any

import numpy
from cupy_backends.cuda.api import runtime


def _copy(target: int, source: int, size: int) -> None:
    # It is not there yet when this module is imported.
    from cupy.cuda import get_current_stream

    stream = get_current_stream()
    if size:
        runtime.memcpyAsync(target, source, size, runtime.memcpyDefault, stream.ptr)


def download(address: int, shape: tuple[int, ...], dtype: Any) -> Any:
    """A copy to pageable memory has ended when its call returns."""
    values = numpy.empty(shape, dtype)
    _copy(values.ctypes.data, address, values.nbytes)
    return values


def upload(address: int, values: Any) -> None:
    values = numpy.ascontiguousarray(values)
    _copy(address, values.ctypes.data, values.nbytes)
