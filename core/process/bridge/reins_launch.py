"""Runs one of Reins' modules in any Python, which need not have Reins installed."""

import importlib
import sys
from pathlib import Path

if __name__ == "__main__":
    if (here := str(Path(__file__).parent)) not in sys.path:
        sys.path.insert(0, here)
    importlib.import_module(f"sb3_reins.core.{sys.argv[1]}").main()
