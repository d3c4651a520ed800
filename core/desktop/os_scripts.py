"""The scripting languages of macOS and Windows. Text reaches them as data, never as part of the script."""

import os
from collections.abc import Sequence
from pathlib import Path

from ..util.external_programs import output_of


def applescript(line: str, words: Sequence[str], seconds: float) -> bool:
    """The line finds them in `argv`."""
    command = ["/usr/bin/osascript", "-e", "on run argv", "-e", line, "-e", "end run", "--", *words]
    return output_of(command, seconds) is not None


def powershell(script: str, variables: dict[str, str], seconds: float) -> bool:
    program = Path(os.environ.get("SYSTEMROOT", "C:/Windows"), "System32/WindowsPowerShell/v1.0/powershell.exe")
    command = [str(program), "-NoProfile", "-NonInteractive", "-Command", f"$ErrorActionPreference='Stop'; {script}"]
    return output_of(command, seconds, os.environ | variables) is not None
