"""Where Reins' own errors go when nobody is looking at a terminal. It needs nothing that could be what is broken."""

import faulthandler
import os
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from pathlib import Path

from ..util.home import home
from ..version import __version__

_LARGEST_LOG = 2_000_000


def log_file() -> Path:
    with suppress(OSError, RuntimeError):
        home().mkdir(parents=True, exist_ok=True)
        if os.access(home(), os.W_OK):
            return home() / "reins.log"
    return Path(tempfile.gettempdir(), f"reins-{os.getpid()}.log")


def log_error(error: BaseException) -> Path:
    path = log_file()
    with suppress(OSError), _trimmed(path).open("a", encoding="utf-8", errors="replace") as file:
        print(f"\n{time.strftime('%Y-%m-%d %H:%M:%S')}  Reins {__version__} on {sys.platform}", file=file)
        traceback.print_exception(error, file=file)
    return path


def do_without_a_terminal() -> None:
    """The standard streams may be closed, and the next pipe that is opened would then take their place."""
    while (nothing := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(nothing, True)
    output = nothing
    with suppress(OSError):
        output = os.open(_trimmed(log_file()), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    for source, target in ((nothing, 0), (output, 1), (output, 2)):
        os.dup2(source, target)
    sys.stdin = os.fdopen(0, encoding="utf-8", closefd=False)
    sys.stdout = sys.stderr = os.fdopen(2, "w", 1, encoding="utf-8", errors="replace", closefd=False)
    faulthandler.enable(sys.stderr)


def _trimmed(path: Path) -> Path:
    with suppress(OSError):
        if path.stat().st_size > _LARGEST_LOG:
            path.replace(path.with_suffix(".old.log"))
    return path
