"""Print lines and tables, and ask questions, in a terminal."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TextIO

from ..errors import BadInput


def print_line(text: str, output: TextIO | None = None) -> None:
    with suppress(OSError, ValueError):  # a closed terminal must not keep the runs from stopping
        print(text, file=output, flush=True)


def table_lines(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return the rows with their columns aligned, between two empty lines."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["", *("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows), ""]


def ask_in_terminal(question: str) -> str | None:
    """Return the user's answer, or None if nobody is at a terminal."""
    if not (sys.stdin and sys.stdin.isatty()):
        return None
    print(question, end=" ", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip()


def require_confirmation() -> None:
    """Ask whether trials may drive a simulator, and raise `BadInput` unless someone at a terminal says yes."""
    if (ask_in_terminal("Start the trials? [y/N]") or "").lower() not in ("y", "yes"):
        raise BadInput("the trials drive your simulator, so you must confirm them. To do so, add --yes")
