"""Resolve an environment's constructor arguments, replacing text that names a CSV file or code with that object."""

import copy
import inspect
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..config.run_config import ENV_KWARGS
from .csv_to_dataframe import read_table
from .importing import import_named

AS_TABLE = "table:"
AS_TEXT = "text:"

_CODE_REFERENCE = re.compile(r".+\.py:[A-Za-z_]\w*")
_PATH_WORDS = re.compile(r"path|file|csv|name|dir|source|url|\bstr\b", re.IGNORECASE)


def resolve_arguments(target: Callable[..., Any] | None, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Turn arguments from the settings into the values to pass to `target`.

    `file.py:Name` is imported. A `.csv` path is read as a table, unless the parameter seems to expect a path. The
    prefix `table:` forces a table, and `text:` keeps the text. A list becomes a tuple where `target` expects one.
    """
    return {name: _resolve(target, name, value) for name, value in arguments.items()}


def _resolve(target: Callable[..., Any] | None, name: str, value: Any) -> Any:
    if isinstance(value, list) and "tuple" in _annotation(target, name).lower():  # plain YAML has no tuples
        return tuple(copy.deepcopy(value))
    if not isinstance(value, str):
        return copy.deepcopy(value)
    if value.startswith(AS_TEXT):
        return value.removeprefix(AS_TEXT)
    if _CODE_REFERENCE.fullmatch(value):
        return import_named(ENV_KWARGS, value)
    annotation = _annotation(target, name)
    if value.startswith(AS_TABLE) or (value.lower().endswith(".csv") and not _wants_a_path(target, name, annotation)):
        table = read_table(Path(value.removeprefix(AS_TABLE)).expanduser())
        return table.to_numpy() if "ndarray" in annotation.lower() else table
    return value


def _annotation(target: Callable[..., Any] | None, name: str) -> str:
    """Return a parameter's annotation as text, or the type of its default if it has none."""
    with suppress(TypeError, ValueError, KeyError):
        parameter = inspect.signature(target).parameters[name]  # type: ignore[arg-type]
        return str(type(parameter.default) if parameter.annotation is parameter.empty else parameter.annotation)
    return ""


def _wants_a_path(target: Callable[..., Any] | None, name: str, annotation: str) -> bool:
    """Guess from a parameter's name, annotation and use whether it expects a path and not a table."""
    if re.search("DataFrame|ndarray", annotation, re.IGNORECASE):
        return False
    with suppress(TypeError, OSError):
        source = inspect.getsource(target)  # type: ignore[arg-type]
        if re.search(rf"(open|read_csv|Path|loadtxt|genfromtxt)\(\s*(self\._?)?{re.escape(name)}\b", source):
            return True
    return bool(_PATH_WORDS.search(f"{name} {annotation}"))
