"""Check for Optuna before any module that imports it is loaded."""

import importlib.util

from ..errors import BadInput, install_advice


def require_optuna() -> None:
    if importlib.util.find_spec("optuna") is None:
        raise BadInput(f"studies need Optuna, the extra `tune`. {install_advice('optuna>=5')}")
