"""Set up the standard streams when Reins has no terminal, as when a shortcut starts it."""

import faulthandler
import os
import sys
from contextlib import suppress

from ..util.data_folder import error_log_file
from ..util.error_log import LOG


def redirect_standard_streams() -> None:
    """Connect standard input to the null device, and standard output and error to the error log.

    File descriptors 0 to 2 may be closed, and the next pipe to be opened would then take their place.
    """
    while (devnull := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(devnull, True)
    output = devnull
    LOG.warning("Started without a terminal")  # this also makes or rotates the file, which plain output never does
    with suppress(OSError):
        output = os.open(error_log_file(), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    for source, target in ((devnull, 0), (output, 1), (output, 2)):
        os.dup2(source, target)
    sys.stdin = os.fdopen(0, encoding="utf-8", closefd=False)
    sys.stdout = sys.stderr = os.fdopen(2, "w", 1, encoding="utf-8", errors="replace", closefd=False)
    faulthandler.enable(sys.stderr)
