"""Numba: kernels get line information, and what is cached for the virtual GPU is kept apart."""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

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


@after("numba.cuda.cudadrv.nvvm")
def agree_with_nvrtc(nvvm: ModuleType) -> None:
    """Numba and NVRTC flag their line information differently, and LTO refuses to join the two."""
    compile_ir: Callable[..., object] = nvvm.compile_ir
    flag = ', !"Debug Info Version"'

    @functools.wraps(compile_ir)
    def with_flag(llvmir: "str | list[str]", **options: object) -> object:
        if "gen-lto" in options:
            each = [llvmir] if isinstance(llvmir, str) else llvmir
            llvmir = [module.replace(f"i32 2{flag}", f"i32 1{flag}") for module in each]
        return compile_ir(llvmir, **options)

    vars(nvvm)["compile_ir"] = with_flag


@after("numba.cuda.debuginfo")
def leave_out_types(debuginfo: ModuleType) -> None:
    """Lines need no argument types, and Numba fails to describe some that it can compile."""
    describe = debuginfo.CUDADIBuilder._di_subroutine_type

    def describe_if_needed(self: Any, *arguments: object) -> object:
        if self.emission_kind != "DebugDirectivesOnly":
            return describe(self, *arguments)
        return self.module.add_debug_info(
            "DISubroutineType", {"types": self.module.add_metadata([])}
        )

    debuginfo.CUDADIBuilder._di_subroutine_type = describe_if_needed
