"""The functions of `cupy.cuda.thrust`, done by NumPy. Both are stable and put NaN last."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy

from _warpglass.cupy.transfer import download, upload


def _comparable(values: Any, error: type[Exception] = NotImplementedError) -> Any:
    if values.dtype.name == "bfloat16":
        return values.astype(numpy.float32)
    if values.dtype.kind not in "biufc":
        raise error(f"Sorting arrays with dtype '{values.dtype}' is not supported")
    return values


def sort(dtype: Any, data: int, _scratch: int, shape: Sequence[int]) -> None:
    values = _comparable(download(data, tuple(shape), dtype))
    upload(data, numpy.sort(values, kind="stable").astype(dtype))


def argsort(dtype: Any, indices: int, data: int, _scratch: int, shape: Sequence[int]) -> None:
    values = _comparable(download(data, tuple(shape), dtype))
    upload(indices, numpy.argsort(values, kind="stable"))


def lexsort(dtype: Any, indices: int, keys: int, count: int, length: int) -> None:
    upload(indices, numpy.lexsort(_comparable(download(keys, (count, length), dtype), TypeError)))
