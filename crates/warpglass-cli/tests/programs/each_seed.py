"""Runs a case of `faults/cases.py` under ten seeds, compiling it only once."""

import functools
import multiprocessing
import os
import sys
from pathlib import Path

import cases
import driver

kernels = Path(cases.__file__).resolve().parent / "kernels"
name, version = sys.argv[1:]
# The seed is read when the driver starts, which the compiler must not get to do in this process.
forking = multiprocessing.get_context("fork")
with forking.Pool(1) as pool:
    options = kernels / f"{name}.cu", f"-DFAULTY={int(version == 'faulty')}"
    ptx = pool.apply(driver.compile_to_ptx, options)
driver.compile_to_ptx = lambda *_: ptx

for seed in range(10):
    print("next seed", file=sys.stderr, flush=True)
    os.environ["WARPGLASS_SEED"] = str(seed)
    run = forking.Process(target=functools.partial(driver.run_case, cases.CASES, kernels, sys.argv))
    run.start()
    run.join()
