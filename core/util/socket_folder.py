"""Keep the paths of Unix sockets within their limit of about 100 bytes, however long `TMPDIR` is."""

import multiprocessing.util
import os
import tempfile

_LONGEST_FOLDER = 65
"""`multiprocessing` and Qt each add up to 35 bytes to it."""


def socket_folder() -> str:
    """Return the temporary folder, or `/tmp` if a socket's path would be too long in it."""
    folder = tempfile.gettempdir()
    return "/tmp" if os.name == "posix" and len(os.fsencode(folder)) > _LONGEST_FOLDER else folder


def shorten_multiprocessing_sockets() -> None:
    """Make `multiprocessing` put its listeners and its fork server's socket below `socket_folder()`."""
    usual = tempfile.gettempdir()
    if socket_folder() != usual:
        tempfile.tempdir = socket_folder()
        try:
            multiprocessing.util.get_temp_dir()  # it makes its folder once, and keeps it for the process's life
        finally:
            tempfile.tempdir = usual
