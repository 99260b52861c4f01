"""Runs one module of numba-cuda's tests under `warpglass run`, and notes how each test ends.

    worker.py MODULE RESULTS REPORT

Tests that RESULTS already has are left out, so a run that ends early can be taken up again.
"""

import faulthandler
import inspect
import json
import sys
import unittest
from collections.abc import Callable, Iterator
from pathlib import Path

SECONDS_FOR_A_TEST = 1800
# The exit status that asks for a fresh process, as a kernel's fault ends the use of the GPU.
RESTART = 75


def tests_in(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for member in suite:
        yield from tests_in(member) if isinstance(member, unittest.TestSuite) else [member]


class FunctionTest(unittest.FunctionTestCase):
    """One that is written for pytest."""

    def __init__(self, function: Callable[[], None]) -> None:
        super().__init__(function)
        self._name = f"{function.__module__}.{function.__name__}"

    def id(self) -> str:
        return self._name


def device_has_failed() -> bool:
    from cuda.bindings import driver

    status, context = driver.cuCtxGetCurrent()
    return not status and bool(int(context)) and bool(driver.cuCtxGetApiVersion(context)[0])


def outcome_of(result: unittest.TestResult) -> tuple[str, str]:
    if problems := result.errors + result.failures:
        return "failed", problems[0][1]
    if result.unexpectedSuccesses:
        return "failed", "it was expected to fail"
    # A skipped part of a test comes under another name.
    if skips := [why for test, why in result.skipped if type(test).__name__ != "_SubTest"]:
        return "skipped", skips[0]
    return "passed", ""


def main(module: str, results: Path, report: Path) -> int:
    def note(**fields: object) -> None:
        with results.open("a") as file:
            print(json.dumps(fields), file=file)

    begun = {json.loads(line)["test"] for line in results.read_text().splitlines()}
    tests = list(tests_in(unittest.defaultTestLoader.loadTestsFromName(module)))
    functions = inspect.getmembers(sys.modules.get(module), inspect.isfunction)
    tests += [FunctionTest(it) for name, it in functions if name.startswith("test_")]
    reported = 0
    for test in [test for test in tests if test.id() not in begun]:
        note(test=test.id(), outcome="failed", detail="its process ended", findings=[])
        faulthandler.dump_traceback_later(SECONDS_FOR_A_TEST, exit=True, file=2)
        result = unittest.TestResult()
        unittest.TestSuite([test]).run(result)
        outcome, detail = outcome_of(result)
        findings = [json.loads(line) for line in report.read_text().splitlines()[reported:]]
        reported += len(findings)
        note(test=test.id(), outcome=outcome, detail=detail, findings=findings)
        if device_has_failed():
            return RESTART
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])))
