"""Times problems on one back end, and prints each one's best rate as JSON. speed.py runs it."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any, Protocol

from cuda_driver import Cuda, compile_kernels
from opencl import POCL, OpenCl
from workloads import PROBLEMS, Problem


class Backend(Protocol):
    def allocate(self, size: int) -> Any: ...
    def free(self, buffer: Any) -> None: ...
    def write(self, buffer: Any, data: bytes) -> None: ...
    def read(self, buffer: Any, size: int) -> bytes: ...
    def bind(self, problem: Problem, buffers: list[Any]) -> Callable[[], None]: ...
    def finish(self) -> None: ...


def open_backend(name: str) -> Backend:
    if name == "warpglass":
        return Cuda(compile_kernels())
    if name == "numba":
        from numba_simulator import Simulator

        return Simulator()
    return OpenCl({"pocl": POCL, "oclgrind": "Oclgrind"}[name])


def best_rate(backend: Backend, problem: Problem, repeats: int) -> float:
    """Times from launch to synchronisation. A first run, which may compile, is not counted."""
    buffers = [backend.allocate(len(data)) for data in problem.buffers]
    for buffer, data in zip(buffers, problem.buffers, strict=True):
        backend.write(buffer, data)
    launch, seconds = backend.bind(problem, buffers), []
    for _ in range(1 + repeats):
        backend.write(buffers[-1], problem.buffers[-1])
        start = time.perf_counter()
        launch()
        backend.finish()
        seconds.append(time.perf_counter() - start)
        if backend.read(buffers[-1], len(problem.answer)) != problem.answer:
            raise SystemExit(f"{problem.kernel} gave a wrong answer")
    for buffer in buffers:
        backend.free(buffer)
    return problem.work / min(seconds[1:])


def main() -> None:
    backend, sizes, repeats = open_backend(sys.argv[1]), json.loads(sys.argv[2]), int(sys.argv[3])
    rates = {name: best_rate(backend, PROBLEMS[name](n), repeats) for name, n in sizes.items()}
    print(json.dumps(rates))


if __name__ == "__main__":
    main()
