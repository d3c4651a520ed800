"""Locate the folder that holds the user's runs and preferences."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_path


def home() -> Path:
    """Return the folder that `REINS_HOME` names, or else Reins' folder in the platform's user data directory."""
    chosen = os.environ.get("REINS_HOME")
    return Path(chosen).expanduser().resolve() if chosen else user_data_path("reins", appauthor=False)


def error_log_file() -> Path:
    """Return the path of `reins.log`, or of a temporary file if the home folder cannot be written."""
    with suppress(OSError, RuntimeError):
        nearest = next(folder for folder in (home(), *home().parents) if folder.exists())
        if nearest.is_dir() and os.access(nearest, os.W_OK):
            return home() / "reins.log"
    return Path(tempfile.gettempdir(), f"reins-{os.getpid()}.log")
