"""Errors that are the user's to fix, and help with misspelt names."""

import errno
import sys
from collections.abc import Iterable
from difflib import get_close_matches


class BadInput(Exception):
    """Its message names the cause and is shown without a traceback."""


class BadSetting(BadInput):
    """Bad input in one setting, so that a form can point at the field."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key.removeprefix('hyperparams.')}: {problem}")
        self.key = key
        self.problem = problem

    def __reduce__(self) -> tuple[type["BadSetting"], tuple[str, str]]:
        return type(self), (self.key, self.problem)


class CommandFailed(Exception):
    """The input was sound, but what it asks cannot be done now. Shown without a traceback."""


def install_advice(requirement: str) -> str:
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    return f'Install it with: {python} -m pip install "{requirement}"'


def nearest(word: str, known: Iterable[str]) -> str | None:
    by_lowercase = {name.lower(): name for name in known}
    matches = get_close_matches(word.lower(), by_lowercase, n=1, cutoff=0.6)
    return by_lowercase[matches[0]] if matches else None


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing when no name is close."""
    match = nearest(word, known)
    return f" Did you mean {match}?" if match else ""


def is_full_disk(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, getattr(errno, "EDQUOT", errno.ENOSPC))
