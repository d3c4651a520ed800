"""Replace this module with the real `sb3_reins` package, loaded by its path.

Putting the package's parent folder on `sys.path` would leak the packages installed beside Reins into a user's Python.
"""

import importlib.util
import sys
from pathlib import Path

_root = Path(__file__).resolve().parents[3]
_spec = importlib.util.spec_from_file_location(
    "sb3_reins", _root / "__init__.py", submodule_search_locations=[str(_root)]
)
assert _spec is not None
assert _spec.loader is not None
_package = sys.modules["sb3_reins"] = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(_package)
