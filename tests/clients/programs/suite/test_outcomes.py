"""Each name says what is to become of the test: its outcome, the phase, and words of its report."""

import contextlib
import os
import subprocess
import sys
import unittest
from unittest import mock

import gpu
import pytest


@pytest.fixture
def racy_setup():
    gpu.race()


@pytest.fixture
def racy_teardown():
    yield
    gpu.race()


def test_passed():
    assert gpu.fill() == [7] * 8


def test_failure__race():
    gpu.race()


def test_failure__race__again():
    gpu.race()


def test_failure__overrun():
    gpu.overrun()


def test_passed__after_a_fault():
    assert gpu.fill() == [7] * 8


def test_failure__overrun__swallowed():
    with contextlib.suppress(Exception):
        gpu.overrun()


def test_error__race__in_setup(racy_setup):
    pass


def test_error__race__in_teardown(racy_teardown):
    pass


def test_failure__race__in_a_child():
    code = "import gpu; gpu.race()"
    subprocess.run([sys.executable, "-c", code], cwd=os.path.dirname(__file__), check=True)


def test_failure__race__with_no_environment():
    with mock.patch.dict(os.environ, clear=True):
        gpu.race()


@pytest.mark.xfail
def test_failure__overrun__despite_xfail():
    gpu.overrun()


class TestUnittest(unittest.TestCase):
    def test_failure__race__in_a_test_case(self):
        gpu.race()


def test_failure__unsupported():
    gpu.unsupported()


@pytest.mark.filterwarnings("error")
def test_passed__with_a_warning():
    gpu.warning()


@pytest.mark.warpglass_expect("out-of-bounds")
def test_passed__expected_fault():
    gpu.overrun()


@pytest.mark.warpglass_expect("data-race")
def test_passed__expected_race():
    gpu.race()


@pytest.mark.warpglass_expect("data-race")
def test_failure__absent():
    gpu.fill()


@pytest.mark.warpglass_expect("data-race")
def test_failure__overrun__not_expected():
    gpu.race()
    gpu.overrun()


@pytest.mark.warpglass_expect("race")
def test_error__kinds():
    pass
