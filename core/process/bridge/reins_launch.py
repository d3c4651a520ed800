"""Calls one of Reins' entry points in any Python, which need not have Reins installed."""

import pkgutil
import sys
from pathlib import Path

if __name__ == "__main__":
    if (here := str(Path(__file__).parent)) not in sys.path:
        sys.path.insert(0, here)
    from sb3_reins.core.process.pipes import Pipes

    pkgutil.resolve_name(sys.argv[1])(Pipes.inherited())
