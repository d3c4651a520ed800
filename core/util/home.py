"""The folder for a person's runs and preferences."""

import os
from pathlib import Path

from platformdirs import user_data_path


def home() -> Path:
    chosen = os.environ.get("REINS_HOME")
    return Path(chosen).expanduser().resolve() if chosen else user_data_path("reins", appauthor=False)
