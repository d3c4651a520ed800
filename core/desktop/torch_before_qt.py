"""Let torch load on Windows in a process that has loaded Qt."""

import ctypes
import importlib.util
import sys
from contextlib import suppress
from pathlib import Path


def load_torch_library_before_qt() -> None:
    """Load torch's small `c10.dll`, which has been reported to fail with WinError 1114 if Qt's libraries come first.

    Importing torch itself would delay the window by seconds. If it cannot load, the first run says why.
    """
    if sys.platform == "win32" and (torch := importlib.util.find_spec("torch")) and torch.origin:
        with suppress(OSError):
            ctypes.WinDLL(str(Path(torch.origin).parent / "lib" / "c10.dll"))
