"""Errors that are the user's to fix, and help with misspelt names."""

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


def nearest(word: str, known: Iterable[str]) -> str | None:
    by_lowercase = {name.lower(): name for name in known}
    matches = get_close_matches(word.lower(), by_lowercase, n=1, cutoff=0.6)
    return by_lowercase[matches[0]] if matches else None


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing when no name is close."""
    match = nearest(word, known)
    return f" Did you mean {match}?" if match else ""
