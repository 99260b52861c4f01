"""CuPy's side of the array benchmark. It answers each request on its input with one line.

`time NAME REPEATS` gives the seconds for one call, and `check NAME` some elements of the result.
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import cupy as cp

SIDE = 1 << 14


def made(seed: int, *shape: int) -> Any:
    """The same numbers as the Rust side makes."""
    hashed = cp.arange(cp.prod(cp.array(shape)).item(), dtype=cp.uint32) * cp.uint32(seed)
    return ((hashed >> cp.uint32(8)).astype(cp.float32) / cp.float32(1 << 24)).reshape(shape)


def softmax(x: Any) -> Any:
    powers = cp.exp(x - x.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def main() -> None:
    a, b, c = (made(seed, SIDE, SIDE) for seed in (2654435761, 2246822519, 3266489917))
    row, small = made(668265263, SIDE), made(374761393, 100)
    square = made(374761393, 4096, 4096)
    work: dict[str, Callable[[], Any]] = {
        "a*b+c": lambda: a * b + c,
        "sum_axis_0": lambda: a.sum(axis=0),
        "sum_axis_1": lambda: a.sum(axis=1),
        "transposed_copy": lambda: a.T.copy(order="C"),
        "broadcast_add": lambda: a + row,
        "row_softmax": lambda: softmax(a),
        "standardise": lambda: (a - a.mean(axis=0)) / a.std(axis=0),
        "add_100": lambda: small + small,
        "matmul_4096": lambda: square @ square,
    }
    print(cp.__version__, flush=True)
    for line in sys.stdin:
        request, name, *numbers = line.split()
        call = work[name]
        if request == "check":
            flat = call().ravel()
            print(*flat[:: flat.size // 61].tolist(), flush=True)
            continue
        repeats = int(numbers[0])
        start = time.perf_counter()
        for _ in range(repeats):
            call()
        cp.cuda.get_current_stream().synchronize()
        print((time.perf_counter() - start) / repeats, flush=True)


if __name__ == "__main__":
    main()
