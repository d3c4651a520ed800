"""Locate the checkout's virtual environment, and record how far its set-up has come."""

import hashlib
import os
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
REQUIREMENTS = CHECKOUT / "requirements.txt"
VENV = CHECKOUT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
STAMP = VENV / "reins-setup"
"""Holds `CREATING`, then `INSTALLING`, then the fingerprint of what was installed. A user's own `.venv` has none."""
CREATING = "creating"
INSTALLING = "installing"


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)  # standard output belongs to the command


def setup_command() -> str:
    """Return the command that sets Reins up again. It names `.venv`'s Python, since the user may have no other."""
    return " ".join(f'"{path}"' if " " in str(path) else str(path) for path in (PYTHON, CHECKOUT / "start")) + " setup"


def fingerprint() -> str:
    """Return a hash of everything whose change calls for another set-up."""
    files = [REQUIREMENTS.read_bytes(), (CHECKOUT / "pyproject.toml").read_bytes()]
    version = Path(os.path.realpath(PYTHON)).name  # an upgrade of the system turns python3.12 into python3.13
    return hashlib.sha256(b"\0".join([*files, os.fsencode(CHECKOUT), os.fsencode(version)])).hexdigest()


def read_stamp() -> "str | None":
    return STAMP.read_text(errors="replace") if STAMP.is_file() else None


def is_set_up() -> bool:
    """Say whether the set-up is complete and current, and the Python that it was made from is still there."""
    settings = VENV / "pyvenv.cfg"
    if not (read_stamp() == fingerprint() and PYTHON.exists() and settings.exists()):
        return False
    pairs = (line.partition("=") for line in settings.read_text("utf-8", "surrogateescape").splitlines())
    return all(Path(value.strip()).exists() for key, _, value in pairs if key.strip() == "home")
