"""Work with and without faults. `driver` is the one beside the command's own tests."""

from pathlib import Path

import driver

driver.start()
module = driver.Module(driver.compile_to_ptx(Path(__file__).with_name("kernels.cu")))


def fill(count=8):
    x = driver.zeros(8 * 4)
    module.launch("fill", 1, count, x)
    return driver.download("i", x, 8)


def overrun():
    fill(9)


def race():
    module.launch("count", 1, 64, driver.zeros(4))


def warning():
    module.launch("peek", 2, 1, driver.zeros(8))


def unsupported():
    driver.call("cuGraphicsUnregisterResource", None)
