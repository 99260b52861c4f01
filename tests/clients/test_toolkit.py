"""What changes from one CUDA toolkit to the next, with the one in this environment."""

import os
import re
import subprocess
import sysconfig
from importlib.metadata import version
from pathlib import Path

import pytest
from support import run, script

TOOLKIT = Path(sysconfig.get_path("purelib"), "nvidia/cu13")
MINOR = int(version("nvidia-cuda-nvcc").split(".")[1])


def exports(library):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", TOOLKIT / "lib" / library])
    return re.findall(r" T (\w+)", listing.decode())


def test_every_function_is_there_to_be_linked_or_looked_up():
    typedefs = (TOOLKIT / "include/cudaTypedefs.h").read_text()
    driver = re.findall(r"PFN_(cu\w+?)_v(\d+)(_pt..)?\)", typedefs)
    runtime = exports("libcudart.so.13")
    linker = [name for name in exports("libnvJitLink.so.13") if "nvJitLinkComplete" in name]
    assert len(driver) > 500 and len(runtime) > 400 and len(linker) > 1
    script(f"""
        import ctypes as c
        address = c.c_void_p()
        for name, since, per_thread in {driver}:
            flags = c.c_uint64(2 if per_thread else 0)
            arguments = name.encode(), c.byref(address), int(since), flags, None
            assert c.CDLL("libcuda.so.1").cuGetProcAddress_v2(*arguments) == 0 and address, name
        print([name for name in {runtime} if not hasattr(c.CDLL("libcudart.so.13"), name)])
    """).assert_clean("[]\n")
    hooks = run("--", "sh", "-c", 'nm -D "${LD_PRELOAD%%:*}"').stdout.split()
    assert set(linker) <= set(hooks)


@pytest.mark.parametrize("order", ["-lcuda -lnvJitLink -lnvrtc", "-lnvrtc -lnvJitLink -lcuda"])
def test_a_program_that_links_at_run_time(order):
    build = f"cc jit_link.c -I {TOOLKIT}/include -Wl,--as-needed {order}"
    run("--", "sh", "-c", f"{build} && ./a.out").assert_clean("42\n")
    needed = subprocess.check_output(["readelf", "-d", "a.out"], text=True)
    assert all(name in needed for name in ["libcuda.so.1", "libnvJitLink.so.13", "libnvrtc.so.13"])


@pytest.mark.skipif(MINOR < 5, reason="this nvcc may have no --concat")
def test_concatenated_fat_binaries():
    targets = [f"-gencode=arch=compute_{sm},code=[compute_{sm},sm_{sm}]" for sm in (80, 90, 100)]
    run("reverse.cu", "--concat", *targets).assert_clean("381 765 1152\n")


@pytest.mark.skipif(MINOR < 2, reason="this toolkit lacks those functions")
def test_functions_that_are_newer_than_the_driver():
    outcome = run("newer.cu")
    assert outcome.stdout == "2 parameters; 7 8; same graph\n", outcome.stderr
    assert "`cudaDeviceGetExecutionCtx`" in outcome.only("unsupported")["message"]


def test_a_parent_that_has_only_imported_numba_can_fork():
    script("""
        import multiprocessing
        import warnings
        import numpy as np
        from numba import cuda
        warnings.simplefilter("ignore")

        @cuda.jit
        def count(x):
            cuda.atomic.add(x, 0, 1)

        def work(threads):
            x = np.zeros(1)
            count[1, threads](x)
            return int(x[0])

        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.apply(work, [32]))
    """).assert_clean("32\n")


@pytest.mark.parametrize("example", ["quickstart", "tiled_matmul", "sort_and_scan"])
def test_the_library_compiles_with_the_toolkit_in_cuda_home(example):
    environment = os.environ | {"CUDA_HOME": str(TOOLKIT)}
    program = Path(os.environ["EXAMPLES"], example)
    done = subprocess.run([program], env=environment, capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout, done.stderr
