"""An environment's constructor arguments: text that names a table or a piece of code becomes that thing."""

import copy
import csv
import importlib
import inspect
import io
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import BadSetting, install_advice
from ..util.text_files import decode, read_csv_text
from .importing import import_named

AS_TABLE, AS_TEXT = "table:", "text:"

_CODE = re.compile(r".+\.py:[A-Za-z_]\w*")
_PATH_WORDS = re.compile(r"path|file|csv|name|dir|source|url|\bstr\b", re.IGNORECASE)

_KEY = "hyperparams.env_kwargs"
_DECIMAL_COMMA = re.compile(r"[$€£¥ +-]*[\d. ]*\d,\d+([eE][+-]?\d+)? ?[$€£¥]?")
_SPREADSHEET_ERROR = r"#[A-Z/0]+[!?]"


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


def read_table(path: Path) -> Any:
    try:
        pandas = importlib.import_module("pandas")
    except ImportError:
        raise BadSetting(_KEY, f"reading {path} needs pandas. {install_advice('pandas')}") from None
    try:
        sheet = read_csv_text(decode(path.read_bytes()))
        separator, rows = sheet.separator, sheet.first_rows
        commas = separator != "," and any(_DECIMAL_COMMA.fullmatch(cell) for row in rows[1:] for cell in row)
        decimal = "," if commas else "."
        options = {"sep": separator, "decimal": decimal, "skiprows": sheet.title_rows, "skipinitialspace": True}
        table = pandas.read_csv(io.StringIO(sheet.text), **options)
        # Spreadsheets save the empty columns that were once used.
        unused = [name for name in table.columns if name.startswith("Unnamed: ") and table[name].isna().all()]
        return table.drop(columns=unused).rename(columns=str.strip).apply(_numbers_in, decimal=decimal)
    except OSError as error:
        raise BadSetting(_KEY, f"cannot read {path}: {error.strerror}") from None
    except (ValueError, csv.Error) as error:
        raise BadSetting(_KEY, f"{path} cannot be read as a table: {str(error).strip()}") from None


def _numbers_in(column: Any, decimal: str) -> Any:
    """A column of text that holds only numbers as a spreadsheet shows them, such as $1,200.50, becomes numbers."""
    if column.dtype.kind != "O" or column.isna().all():
        return column
    cells = column.dropna().astype(str).str.normalize("NFKC").str.strip()
    if len(errors := cells[cells.str.fullmatch(_SPREADSHEET_ERROR)]):
        raise ValueError(f"row {errors.index[0] + 1} of {column.name} holds the error {errors.iloc[0]}")
    group = "[, ']" if decimal == "." else "[. ']"
    is_number = cells.str.fullmatch(rf"-?[$€£¥]? ?-?(\d{{1,3}}({group}\d{{3}})+|\d+)([{decimal}]\d+)? ?[$€£¥]?")
    if is_number.all():
        plain = cells.str.replace(rf"[^-\d{decimal}]", "", regex=True).str.replace(decimal, ".")
        return plain.astype(float).reindex(column.index)
    if len(cells) > 2 and cells.index[0] == 0 and is_number.iloc[1:].all():
        raise ValueError(f"{column.name} has {cells.iloc[0]!r} above its numbers. Keep one line of headings")
    return column
