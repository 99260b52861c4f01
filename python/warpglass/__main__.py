"""`python -m warpglass` is the `warpglass` command."""

import os
import sys

from warpglass import find_command

try:
    os.execv(find_command(), ["warpglass", *sys.argv[1:]])
except OSError as error:
    print(f"error: {error}", file=sys.stderr)
    sys.exit(125)
