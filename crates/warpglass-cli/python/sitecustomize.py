"""Starts Warpglass's import hooks, then gives way to the `sitecustomize` that this one hides.

Every Python under `warpglass run` runs this file, so it must suit all of them, back to 2.7.
"""

import os
import sys

try:
    # No client of CUDA 12 or later runs on anything older.
    if sys.hexversion >= 0x03090000:
        import _warpglass

        _warpglass.install()
finally:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    # Python 2 empties a module as soon as nothing refers to it.
    this = sys.modules.pop("sitecustomize")
    # If there is no other, `site` takes the error to mean just that.
    __import__("sitecustomize")
