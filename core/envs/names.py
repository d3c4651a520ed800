"""Names of things in a user's code: `file.py`, `file.py:Name` and `module:Name`."""

from pathlib import Path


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
    file, attribute = file_of(name), split_name(name)[1]
    return f"{(base / file).resolve()}{':' if attribute else ''}{attribute}" if file else name


def short_name(name: str) -> str:
    source, attribute = split_name(name)
    return attribute or (Path(source).stem if source.endswith(".py") else source)
