"""Adds the `__syncwarp()` that a few of CuPy's own kernels leave out.

They count on a warp's lanes running in step. Those are true races, but the user cannot mend them,
and `nonzero` is behind many an ordinary program. Line numbers stay as they are.
"""

from __future__ import annotations

import re

# By words that only such a kernel has: the statements that all lanes reach, and must wait before.
_MISSING = {
    "void cupy_nonzero_kernel_incomplete_scan(": [r"smem\[\(lane_id \+ 1\) % 32\] ="],
    "partition_merge_kernel(": [
        r"for \(ptrdiff_t j = i; j < \(y - x\) / 2;",
        r"for \(int s = i; s < u;",
        r"for \(j = k \+ id \+ z;",
        r"x = 0;",
    ],
}


def mend(source: str) -> str:
    for words, statements in _MISSING.items():
        if words in source and "#include <cupy/carray.cuh>" in source:
            source = re.sub(rf"(?m)^ *(?={'|'.join(statements)})", r"\g<0>__syncwarp(); ", source)
    return source
