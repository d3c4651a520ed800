"""An environment's constructor arguments: text that names a table or a piece of code becomes that thing."""

import copy
import inspect
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from .csv_table import read_table
from .importing import import_named

AS_TABLE = "table:"
AS_TEXT = "text:"

_CODE = re.compile(r".+\.py:[A-Za-z_]\w*")
_PATH_WORDS = re.compile(r"path|file|csv|name|dir|source|url|\bstr\b", re.IGNORECASE)


def resolve_arguments(target: Callable[..., Any] | None, arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _resolve(target, name, value) for name, value in arguments.items()}


def _resolve(target: Callable[..., Any] | None, name: str, value: Any) -> Any:
    if isinstance(value, list) and "tuple" in _annotation(target, name).lower():  # settings hold no tuples
        return tuple(copy.deepcopy(value))
    if not isinstance(value, str):
        return copy.deepcopy(value)
    if value.startswith(AS_TEXT):
        return value.removeprefix(AS_TEXT)
    if _CODE.fullmatch(value):
        return import_named("hyperparams.env_kwargs", value)
    annotation = _annotation(target, name)
    if value.startswith(AS_TABLE) or (value.lower().endswith(".csv") and not _wants_a_path(target, name, annotation)):
        table = read_table(Path(value.removeprefix(AS_TABLE)).expanduser())
        return table.to_numpy() if "ndarray" in annotation.lower() else table
    return value


def _annotation(target: Callable[..., Any] | None, name: str) -> str:
    """Without one, the type of the default stands in."""
    with suppress(TypeError, ValueError, KeyError):
        parameter = inspect.signature(target).parameters[name]  # type: ignore[arg-type]
        return str(type(parameter.default) if parameter.annotation is parameter.empty else parameter.annotation)
    return ""


def _wants_a_path(target: Callable[..., Any] | None, name: str, annotation: str) -> bool:
    if re.search("DataFrame|ndarray", annotation, re.IGNORECASE):
        return False
    with suppress(TypeError, OSError):
        source = inspect.getsource(target)  # type: ignore[arg-type]
        if re.search(rf"(open|read_csv|Path|loadtxt|genfromtxt)\(\s*(self\._?)?{re.escape(name)}\b", source):
            return True
    return bool(_PATH_WORDS.search(f"{name} {annotation}"))
