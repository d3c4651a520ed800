"""Run AppleScript on macOS and PowerShell on Windows. Text is passed as data, never as part of the script."""

import os
from collections.abc import Sequence
from pathlib import Path

from ..util.external_programs import output_of


def applescript(line: str, words: Sequence[str], seconds: float) -> bool:
    """Run one line of AppleScript, which finds `words` in `argv`, and return whether it succeeded."""
    command = ["/usr/bin/osascript", "-e", "on run argv", "-e", line, "-e", "end run", "--", *words]
    return output_of(command, seconds) is not None


def powershell(script: str, variables: dict[str, str], seconds: float) -> bool:
    """Run a PowerShell script with these extra environment variables, and return whether it succeeded."""
    program = Path(os.environ.get("SYSTEMROOT", "C:/Windows"), "System32/WindowsPowerShell/v1.0/powershell.exe")
    command = [str(program), "-NoProfile", "-NonInteractive", "-Command", f"$ErrorActionPreference='Stop'; {script}"]
    return output_of(command, seconds, os.environ | variables) is not None
