"""Define the errors that the user can fix, and suggest corrections for misspelt names."""

import errno
import sys
from collections.abc import Iterable
from difflib import get_close_matches


class BadInput(Exception):
    """The user's input is invalid. The message names the cause, and is shown without a traceback."""


class BadSetting(BadInput):
    """One setting is invalid. `key` names it, so that a form can mark its field."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key.removeprefix('hyperparams.')}: {problem}")
        self.key = key
        self.problem = problem

    def __reduce__(self) -> tuple[type["BadSetting"], tuple[str, str]]:
        return type(self), (self.key, self.problem)


class CommandFailed(Exception):
    """The input is valid, but the command cannot be carried out. The message is shown without a traceback."""


def install_advice(*requirements: str) -> str:
    """Return a sentence with the pip command that installs the `requirements` into the running Python."""
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    return f"Install it with: {python} -m pip install " + " ".join(f'"{each}"' for each in requirements)


def nearest(word: str, known: Iterable[str]) -> str | None:
    """Return the known name that is most like `word`, ignoring case, or None if none is close."""
    by_lowercase = {name.lower(): name for name in known}
    matches = get_close_matches(word.lower(), by_lowercase, n=1, cutoff=0.6)
    return by_lowercase[matches[0]] if matches else None


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the closest known name, or an empty string if none is close."""
    match = nearest(word, known)
    return f" Did you mean {match}?" if match else ""


def is_full_disk(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, getattr(errno, "EDQUOT", errno.ENOSPC))


def is_passing(error: OSError) -> bool:
    """Say whether an error is one that a network file system raises for a moment."""
    return error.errno in (errno.ESTALE, errno.EIO, errno.ETIMEDOUT)
