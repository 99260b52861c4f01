"""Says that something cannot be done, both to the program and to `warpglass run`."""

from __future__ import annotations

import ctypes


class Unsupported(RuntimeError):
    """The virtual GPU cannot do this. It is not a fault in the program."""


def unsupported(message: str, cure: str, kind: type[Exception] = Unsupported) -> Exception:
    """Reports a finding, which no `except` can hide, and returns the exception to raise."""
    report = getattr(ctypes.CDLL(None), "warpglassUnsupported", None)
    if report:
        report(message.encode(errors="replace"), cure.encode(errors="replace"))
    return kind(f"{message}; {cure}")
