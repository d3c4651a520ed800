"""Parse references to code, such as `file.py:Name`, and RL Zoo's lists of classes with their arguments."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from .parsers import read_literal, to_text

ATARI_WRAPPER = "stable_baselines3.common.atari_wrappers.AtariWrapper"

NO_RENDERING = "off"
_REFERENCE = re.compile(r"(.+\.py:|[A-Za-z_][\w.]*[.:])[A-Za-z_]\w*")


def is_reference(value: Any) -> bool:
    """Check whether a value is a reference to code: `file.py:Name`, `module:Name` or `module.Name`."""
    return isinstance(value, str) and bool(_REFERENCE.fullmatch(value.strip())) and not value.strip().endswith(".py")


def has_custom_network(hyperparams: Mapping[str, Any]) -> bool:
    """Check whether the policy, or a part of it, is the user's own code."""
    return any(map(is_reference, strings_in([hyperparams["policy"], hyperparams["policy_kwargs"]])))


def strings_in(value: Any) -> Iterator[str]:
    """Yield every string in a nest of lists and mappings, keys included."""
    if isinstance(value, dict | list | tuple):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from strings_in(item)
    elif isinstance(value, str):
        yield value


def reference(value: Any) -> str:
    """Parse a reference to one class or function."""
    if not is_reference(value):
        raise ValueError(f"expected file.py:Name or package.module.Name, not {to_text(value)!r}")
    return str(value).strip()


def render_function(value: Any) -> str:
    """Parse `watch.draw`, which is a reference to a function that renders the environment, or `off`."""
    return NO_RENDERING if value is False or to_text(value).strip().lower() == NO_RENDERING else reference(value)


def reference_list(value: Any) -> list[Any]:
    """Parse RL Zoo's list of wrappers or callbacks.

    Each entry is a reference, or a mapping from one reference to its keyword arguments. `atari` stands for SB3's
    `AtariWrapper`.
    """
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        value = read_literal(value)
    entries: list[Any] = []
    for entry in value if isinstance(value, list | tuple) else [value]:
        if not isinstance(entry, dict):
            entries.append(ATARI_WRAPPER if str(entry).strip().lower() == "atari" else reference(entry))
        elif len(entry) == 1 and isinstance(arguments := next(iter(entry.values())) or {}, dict):
            entries.append({reference(next(iter(entry))): arguments})
        else:
            raise ValueError(f"expected one name with its arguments, not {entry!r}. Check the indentation")
    return entries


def with_arguments(entries: list[Any] | None) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each entry of a `reference_list` as its reference and its keyword arguments."""
    for entry in entries or ():
        yield next(iter(entry.items())) if isinstance(entry, dict) else (entry, {})


def split_name(name: str) -> tuple[str, str]:
    """Split `source:Name` into the file or module and the attribute, which is empty if there is none."""
    # A Windows path has a colon of its own.
    if name.endswith(".py") or ":" not in name:
        return name, ""
    source, _, attribute = name.rpartition(":")
    return source, attribute


def file_of(name: str) -> Path | None:
    """Return the Python file that a reference names, or None if it names none."""
    source = split_name(name)[0]
    return Path(source).expanduser() if source.endswith(".py") else None


def is_id(name: str) -> bool:
    """Check whether an environment's name is a plain Gymnasium id, with no file or module in it."""
    return not (split_name(name)[1] or file_of(name))


def absolute_name(name: str, base: Path = Path()) -> str:
    """Make a reference's file path absolute, so that it is found from any working folder."""
    file = file_of(name)
    attribute = split_name(name)[1]
    return f"{(base / file).resolve()}{':' if attribute else ''}{attribute}" if file else name


def short_name(name: str) -> str:
    """Return a reference's attribute, or else its file's stem, or else the name as it is."""
    source, attribute = split_name(name)
    return attribute or (Path(source).stem if source.endswith(".py") else source)
