"""Numba: kernels get line information, and what is cached for the virtual GPU is kept apart."""

import functools
from collections.abc import Callable
from types import ModuleType

from . import after


@after("numba.cuda.dispatcher")
def keep_lines(dispatcher: ModuleType) -> None:
    """Only what is compiled to be launched changes; `compile_ptx` gives what it is asked for."""
    compile_cuda: Callable[..., object] = dispatcher.compile_cuda

    @functools.wraps(compile_cuda)
    def with_lines(*arguments: object, **options: object) -> object:
        if not options.get("debug"):
            options["lineinfo"] = True
        return compile_cuda(*arguments, **options)

    vars(dispatcher)["compile_cuda"] = with_lines


@after("numba.cuda.codegen")
def cache_apart(codegen: ModuleType) -> None:
    """With `cache=True`, a real GPU's cubins must not come here, nor our PTX go there."""
    describe_device = codegen.JITCUDACodegen.magic_tuple
    codegen.JITCUDACodegen.magic_tuple = lambda self: (*describe_device(self), "warpglass")
