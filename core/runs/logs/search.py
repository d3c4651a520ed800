"""Finds runs and other tools' logs below a folder."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ... import limits
from ..folder import RunFolder
from .reading import kind_by_name

_NEVER_LOGS = ("node_modules", "site-packages", "__pycache__")
_OF_A_RUN = {"status.json", "config.yml"}


@dataclass
class Found:
    runs: list[RunFolder] = field(default_factory=list)
    logs: dict[Path, list[Path]] = field(default_factory=dict)
    """The log files in each folder."""


def search(root: Path) -> Found:
    """Links are followed, but no folder is entered twice. Hidden folders are left out."""
    if root.is_file():
        return Found(logs={root.parent: [root]})
    found, waiting, seen = Found(), [str(root)], set()
    while waiting:
        folder = waiting.pop()
        with suppress(OSError):
            if (place := os.path.realpath(folder)) in seen:
                continue
            seen.add(place)
            limits.require_within(limits.FOLDERS_SEARCHED, len(seen), f"{root} has at least {{}} folders")
            with os.scandir(folder) as listing:
                entries = {each.name: each for each in listing if not each.name.startswith(".")}
            if entries.keys() >= _OF_A_RUN:
                found.runs.append(RunFolder(Path(place)))
                continue
            inner = [name for name, each in entries.items() if each.is_dir() and name not in _NEVER_LOGS]
            waiting += [entries[name].path for name in sorted(inner, key=natural_order, reverse=True)]
            if files := [Path(each.path) for name, each in entries.items() if kind_by_name(name) and each.is_file()]:
                found.logs[Path(folder)] = sorted(files)
    return found


def log_names(root: Path, folder: Path, count: int) -> list[str]:
    """For the `count` runs in a `folder` that a search of `root` has found."""
    name = folder.relative_to(root).as_posix() if root in folder.parents else folder.name
    return [name] if count == 1 else [f"{name} ({number + 1})" for number in range(count)]


def natural_order(text: str) -> list[str]:
    """PPO_2 comes before PPO_10."""
    return [each.zfill(24) if each.isdecimal() else each for each in re.split(r"(\d+)", text.casefold())]
