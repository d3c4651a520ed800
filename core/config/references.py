"""Settings that name code: one class or function, or RL Zoo's list of classes with their arguments."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from .parsers import read_literal, to_text

ATARI_WRAPPER = "stable_baselines3.common.atari_wrappers.AtariWrapper"

NO_RENDERING = "off"
_NAMED = re.compile(r"(.+\.py:|[A-Za-z_][\w.]*[.:])[A-Za-z_]\w*")


def is_named(value: Any) -> bool:
    return isinstance(value, str) and bool(_NAMED.fullmatch(value.strip())) and not value.strip().endswith(".py")


def names_a_network(hyperparams: Mapping[str, Any]) -> bool:
    """Whether the policy, or a part of it, is the user's own code."""
    return any(map(is_named, texts_in([hyperparams["policy"], hyperparams["policy_kwargs"]])))


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from texts_in(item)
    elif isinstance(value, str):
        yield value


def named(value: Any) -> str:
    if not is_named(value):
        raise ValueError(f"expected file.py:Name or package.module.Name, not {to_text(value)!r}")
    return str(value).strip()


def drawing(value: Any) -> str:
    return NO_RENDERING if value is False or to_text(value).strip().lower() == NO_RENDERING else named(value)


def named_list(value: Any) -> list[Any]:
    """Each entry is a name, or a mapping from one name to its arguments."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        value = read_literal(value)
    entries: list[Any] = []
    for entry in value if isinstance(value, list) else [value]:
        if not isinstance(entry, dict):
            entries.append(ATARI_WRAPPER if str(entry).strip().lower() == "atari" else named(entry))
        elif len(entry) == 1 and isinstance(arguments := next(iter(entry.values())) or {}, dict):
            entries.append({named(next(iter(entry))): arguments})
        else:
            raise ValueError(f"expected one name with its arguments, not {entry!r}. Check the indentation")
    return entries


def with_arguments(entries: list[Any] | None) -> Iterator[tuple[str, dict[str, Any]]]:
    for entry in entries or ():
        yield next(iter(entry.items())) if isinstance(entry, dict) else (entry, {})


def split_name(name: str) -> tuple[str, str]:
    # A Windows path has a colon of its own.
    if name.endswith(".py") or ":" not in name:
        return name, ""
    source, _, attribute = name.rpartition(":")
    return source, attribute


def file_of(name: str) -> Path | None:
    source = split_name(name)[0]
    return Path(source).expanduser() if source.endswith(".py") else None


def is_id(name: str) -> bool:
    return not (split_name(name)[1] or file_of(name))


def absolute_name(name: str, base: Path = Path()) -> str:
    """The same thing, named so that it is found from any working folder."""
    file = file_of(name)
    attribute = split_name(name)[1]
    return f"{(base / file).resolve()}{':' if attribute else ''}{attribute}" if file else name


def short_name(name: str) -> str:
    source, attribute = split_name(name)
    return attribute or (Path(source).stem if source.endswith(".py") else source)
