"""Run external programs, such as git and squeue, in the same way on every operating system."""

import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence

REINS_PYTHON = "REINS_OWN_PYTHON"
"""The environment variable that tells a child process in a user's Python where Reins' own Python is."""
NO_CONSOLE: int = getattr(subprocess, "CREATE_NO_WINDOW", 0)
"""The creation flag that stops Windows from opening a console for each child of a program that has none."""


def run_program(
    command: Sequence[str], seconds: float, *, text: str = "", variables: Mapping[str, str] | None = None
) -> "subprocess.CompletedProcess[str]":
    """Run a program with `text` as its standard input, and capture its output.

    `seconds` is the timeout, and `variables`, if given, replaces the environment variables. Raise `OSError` if the
    program cannot start, and `subprocess.TimeoutExpired` if it takes too long.
    """
    return subprocess.run(
        command,
        input=text,
        env=variables,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=seconds,
        creationflags=NO_CONSOLE,
        check=False,
    )


def output_of(command: Sequence[str], seconds: float, variables: Mapping[str, str] | None = None) -> str | None:
    """Return a program's standard output, or None if it is missing, fails or times out."""
    try:
        result = run_program(command, seconds, variables=variables)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if result.returncode else result.stdout


def split_words(text: str) -> list[str]:
    """Split a command line as a shell would, except that on Windows a backslash is part of a path.

    Raise `ValueError` where `shlex.split` does, as for an unclosed quotation mark.
    """
    return shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text)
