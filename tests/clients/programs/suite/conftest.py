# This fails unless the virtual GPU is in place before any conftest.py is loaded.
import gpu  # noqa: F401
