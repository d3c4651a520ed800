"""Other programs, such as git and squeue, run in the same way on every system."""

import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence

REINS_PYTHON = "REINS_OWN_PYTHON"
"""The variable that tells a child in a user's Python where Reins' own Python is."""
NO_CONSOLE: int = getattr(subprocess, "CREATE_NO_WINDOW", 0)
"""Without it, Windows flashes a console for each child of a program that has none."""


def run_program(
    command: Sequence[str], seconds: float, *, text: str = "", variables: Mapping[str, str] | None = None
) -> "subprocess.CompletedProcess[str]":
    """`text` is its input. Raises `OSError` or `subprocess.TimeoutExpired`."""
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
    """None if it is not there, fails, or takes too long."""
    try:
        result = run_program(command, seconds, variables=variables)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if result.returncode else result.stdout


def split_words(text: str) -> list[str]:
    """As a terminal would; on Windows a backslash is part of a path. Raises `ValueError`."""
    return shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text)
