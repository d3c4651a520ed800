"""Refuse a machine or a folder in which torch cannot be installed, before anything is downloaded."""

import os
import platform
import subprocess
import sys
from contextlib import suppress

from .checkout import CHECKOUT
from .failures import LONG_PATH_ADVICE, SetupError

LONGEST_WINDOWS_CHECKOUT = 67
"""Below a longer path, the deepest file of torch's wheel passes Windows' limit of 259 characters."""
_OLDEST_GLIBC = (2, 28)
_QUERY_SECONDS = 60


def output_of(command: "list[str]") -> str:
    """Return what a program prints, or an empty string if it is missing, fails or hangs."""
    nowhere = subprocess.DEVNULL
    with suppress(OSError, subprocess.SubprocessError):
        output = subprocess.check_output(command, stdin=nowhere, stderr=nowhere, timeout=_QUERY_SECONDS)
        return output.decode(errors="replace")
    return ""


def require_supported() -> None:
    """Raise `SetupError` if torch has no wheel for this machine, or Windows cannot hold its paths."""
    problem = _why_no_wheel()
    if problem:
        raise SetupError(
            f"torch has no wheel for {problem}. If you can get torch 2.8 or newer in another way, such as from "
            f"conda-forge, install Reins beside it with:  pip install {CHECKOUT}"
        )
    length = len(str(CHECKOUT))
    if length > LONGEST_WINDOWS_CHECKOUT and not _allows_long_paths():
        raise SetupError(
            f"The path {CHECKOUT} has {length} characters, and Windows can install torch only below one of up to "
            f"{LONGEST_WINDOWS_CHECKOUT}. {LONG_PATH_ADVICE}"
        )


def _why_no_wheel() -> str:
    system = platform.system()
    if system == "Darwin":  # under Rosetta, `platform.machine` would name Intel
        return "" if output_of(["/usr/sbin/sysctl", "-n", "hw.optional.arm64"]).strip() == "1" else "Intel Macs"
    if system == "Windows":
        return ""
    if system != "Linux" or platform.machine() not in ("x86_64", "aarch64"):
        return f"{system} on {platform.machine()}"
    glibc = ""
    with suppress(OSError, ValueError):
        glibc = os.confstr("CS_GNU_LIBC_VERSION") or ""
    is_recent = glibc and tuple(map(int, glibc.split()[1].split(".")[:2])) >= _OLDEST_GLIBC
    return "" if is_recent else f"a Linux with {glibc or 'no glibc'}: it needs glibc 2.28"


def _allows_long_paths() -> bool:
    if sys.platform == "win32":
        import winreg

        key = r"SYSTEM\CurrentControlSet\Control\FileSystem"
        with suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, key) as settings:
            return bool(winreg.QueryValueEx(settings, "LongPathsEnabled")[0])
    return os.name != "nt"
