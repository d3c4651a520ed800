"""Tell a path on another machine from one on this machine.

A remote path is a `Path` that reads `HOST:PATH`, as the user types it. It is relative, so it never equals a local one.
"""

import re
from pathlib import Path

_REMOTE = re.compile(r"([^/\\:]{2,}):(.*)", re.DOTALL)


def split_machine(text: str) -> tuple[str, str]:
    """Split `HOST:PATH`. The machine is empty if there is no prefix, or it is one letter, or it has a slash."""
    match = _REMOTE.fullmatch(text)
    return (match[1], match[2]) if match else ("", text)


def machine_of(path: Path) -> str:
    """Return the SSH name of the machine that a path is on, or "" for this one."""
    return split_machine(path.as_posix())[0]


def plain_path(path: Path) -> str:
    """Return a path as programs on its own machine know it."""
    machine, rest = split_machine(path.as_posix())
    return rest if machine else str(path)


def path_on(machine: str, path: str | Path) -> Path:
    """Return the path that stands for `path` on a machine, which may be this one."""
    return Path(f"{machine}:{path}") if machine else Path(path)


def resolved(path: Path) -> Path:
    """Return a local path in full. A remote one stays as it is, since only its machine could resolve it."""
    return path if machine_of(path) else path.resolve()
