"""The standard streams of a Reins that a shortcut has started, with no terminal."""

import faulthandler
import os
import sys
from contextlib import suppress

from ..util.error_log import LOG
from ..util.home import error_log_file


def do_without_a_terminal() -> None:
    """The standard streams may be closed, and the next pipe that is opened would then take their place."""
    while (nothing := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(nothing, True)
    output = nothing
    LOG.warning("Started without a terminal")  # this also rotates the file, which plain output never does
    with suppress(OSError):
        output = os.open(error_log_file(), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    for source, target in ((nothing, 0), (output, 1), (output, 2)):
        os.dup2(source, target)
    sys.stdin = os.fdopen(0, encoding="utf-8", closefd=False)
    sys.stdout = sys.stderr = os.fdopen(2, "w", 1, encoding="utf-8", errors="replace", closefd=False)
    faulthandler.enable(sys.stderr)
