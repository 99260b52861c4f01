"""Hands a view of a CuPy array to Rust, and takes an array back, with no copy either way.

cargo build --example dlpack
python crates/warpglass/examples/dlpack/main.py target/debug/examples/libdlpack.so
"""

import ctypes as c
import sys

import cupy

NAME, USED = b"dltensor_versioned", b"used_dltensor_versioned"
new_capsule = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)(
    ("PyCapsule_New", c.pythonapi)
)
contents = c.PYFUNCTYPE(c.c_void_p, c.py_object, c.c_char_p)(("PyCapsule_GetPointer", c.pythonapi))
rename = c.PYFUNCTYPE(c.c_int, c.py_object, c.c_char_p)(("PyCapsule_SetName", c.pythonapi))

rust = c.CDLL(sys.argv[1])
rust.stream.restype = c.c_size_t
rust.centre.argtypes, rust.centre.restype = [c.c_void_p], c.c_void_p


class Returned:
    """A tensor on the first GPU whose elements are ready. It can be imported once."""

    def __init__(self, tensor: int) -> None:
        self.capsule = new_capsule(tensor, NAME, None)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 2, 0

    def __dlpack__(self, **_: object) -> object:
        return self.capsule


def centre(matrix: cupy.ndarray) -> cupy.ndarray:
    """Subtracts each column's mean in place, and returns the means."""
    if not (stream := rust.stream()):
        sys.exit(1)
    capsule = matrix.__dlpack__(stream=stream, max_version=(1, 0))
    tensor = contents(capsule, NAME)
    rename(capsule, USED)
    if not (means := rust.centre(tensor)):
        sys.exit(1)
    return cupy.from_dlpack(Returned(means))


numbers = cupy.arange(12, dtype=cupy.float32).reshape(3, 4)
print(centre(numbers[::-1, ::2]))
print(numbers)
