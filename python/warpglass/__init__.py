"""Runs CUDA programs on a virtual GPU that names each fault at its source line.

This package brings the `warpglass` command, and the plugin behind `pytest --warpglass`.
"""

from importlib import metadata
from pathlib import Path

__all__ = ["WarpglassWarning", "find_command"]


class WarpglassWarning(UserWarning):
    """A finding during a test that is less than an error."""


def find_command() -> Path:
    """The `warpglass` command that was installed with this package, whatever is on `PATH`."""
    recorded = [Path(str(file.locate())) for file in metadata.files("warpglass") or ()]
    # `pip install --target` moves the command after it has recorded its place.
    for path in [*recorded, Path(__file__).parent.parent / "bin" / "warpglass"]:
        if path.match("bin/warpglass") and path.is_file():
            return path.resolve()
    raise FileNotFoundError(
        "the `warpglass` command is missing from this environment; "
        "run `pip install --force-reinstall warpglass`"
    )
