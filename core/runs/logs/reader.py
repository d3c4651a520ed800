"""Finds runs and other tools' logs below a folder."""

import math
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ...config.run_config import Settings, flatten
from ...config.yaml_io import read_document
from ...errors import BadInput
from ...util import limits
from ..folder import RunFolder
from ..metrics import Points
from .evaluations import read_evaluations
from .log_file import LogFile
from .merge import EVALUATIONS, EVENTS, MONITOR, PROGRESS, join
from .monitor import is_monitor_text, read_monitor
from .progress import read_progress_csv, read_progress_json
from .table import read_text
from .tfevents import EventFile

_NEVER_LOGS = ("node_modules", "site-packages", "__pycache__")
_OF_A_RUN = {"status.json", "config.yml"}

_NAMES = {
    EVENTS: re.compile(r"tfevents(?!.*\.(profile-empty|sagemaker-uploaded)$)"),
    MONITOR: re.compile(r"monitor.*\.csv$"),
    PROGRESS: re.compile(r"progress.*\.(csv|json)$"),
    EVALUATIONS: re.compile(r"evaluations.*\.npz$"),
}
_ZOO_ARGUMENTS = ("algo", "env", "seed", "env_kwargs")

Stamp = tuple[int, int]


@dataclass
class Found:
    runs: list[RunFolder] = field(default_factory=list)
    logs: dict[Path, list[Path]] = field(default_factory=dict)
    """The log files in each folder."""


def search(root: Path) -> Found:
    """Links are followed, but no folder is entered twice. Hidden folders are left out."""
    if root.is_file():
        return Found(logs={root.parent: [root]})
    found = Found()
    waiting = [str(root)]
    seen = set()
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


@dataclass(frozen=True)
class LogRun:
    files: tuple[Path, ...]
    metrics: dict[str, Points]
    """Each in step order. There are none if the file could not be read."""
    settings: Settings
    notes: tuple[str, ...]
    modified: float


def kind_by_name(name: str) -> str | None:
    is_leftover = name.startswith((".", "~$"))  # macOS's `._` files, and a spreadsheet's locks
    return None if is_leftover else next((kind for kind, sign in _NAMES.items() if sign.search(name.lower())), None)


def stamp_of(path: Path | str) -> Stamp | None:
    try:
        status = os.stat(path)  # noqa: PTH116 (a list of a thousand runs asks for these every second or two)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


class LogReader:
    """Reads only the files that have changed since it last did."""

    def __init__(self) -> None:
        self._readers: dict[Path, tuple[str, Callable[[], LogFile]]] = {}
        self._parts: dict[Path, tuple[Stamp, LogFile]] = {}
        self._runs: list[LogRun] = []

    def read(self, files: Sequence[Path]) -> list[LogRun]:
        """`files` are in one folder."""
        stamps = {file: stamp for file in files if (stamp := stamp_of(file))}
        if stamps != {file: stamp for file, (stamp, _) in self._parts.items()}:
            self._runs = self._read(stamps)
        return self._runs

    def _read(self, stamps: dict[Path, Stamp]) -> list[LogRun]:
        parts: dict[str, list[LogFile]] = {kind: [] for kind in _NAMES}
        self._parts = {file: (stamp, self._part(file, stamp)) for file, stamp in stamps.items()}
        for file, (_, part) in self._parts.items():
            if part.metrics:
                parts[self._readers[file][0]].append(part)
        runs = [(run.files, run.whole) for run in join(parts)]
        complaints = [part for _, part in self._parts.values() if part.notes and not part.metrics]
        notes = [note for part in complaints for note in part.notes]
        if complaints and not runs:
            runs = [([part.path for part in complaints], LogFile(complaints[0].path))]
        settings = _zoo_settings(runs[0][0][0].parent, notes) if len(runs) == 1 else {}
        runs.sort(key=lambda run: (run[1].started or math.inf, run[0][0]))
        return [
            LogRun(tuple(own), part.metrics, settings, (*part.notes, *notes), max(stamps[f][0] for f in own) / 1e9)
            for own, part in runs
        ]

    def _part(self, file: Path, stamp: Stamp) -> LogFile:
        known = self._parts.get(file)
        if known and known[0] == stamp:
            return known[1]
        try:
            if file not in self._readers:
                self._readers[file] = _reader_of(file)
            return self._readers[file][1]()
        except OSError as error:
            problem = f"cannot read {file}: {error.strerror}."
        except BadInput as error:
            problem = f"{error}."
        # SB3 writes some files afresh each time, so the next look may find this one whole again.
        return LogFile(file, known[1].metrics if known else {}, [problem], known[1].started if known else None)


def _reader_of(file: Path) -> tuple[str, Callable[[], LogFile]]:
    """A file that was asked for by itself can have any name."""
    suffix = file.suffix.lower()
    kind = kind_by_name(file.name) or {".npz": EVALUATIONS, ".json": PROGRESS, ".jsonl": PROGRESS}.get(suffix)
    if kind is None and suffix in (".csv", ".tsv", ".txt"):
        kind = MONITOR if is_monitor_text(read_text(file)[:2000]) else PROGRESS
    if kind in (None, EVENTS):
        return EVENTS, EventFile(file).read
    progress = read_progress_json if suffix.startswith(".json") else read_progress_csv
    assert kind is not None
    return kind, partial({MONITOR: read_monitor, EVALUATIONS: read_evaluations}.get(kind, progress), file)


def _zoo_settings(folder: Path, notes: list[str]) -> Settings:
    """RL Zoo keeps them in a folder called after the environment."""
    found = [each for each in folder.glob("*/config.yml") if not (each.parent / "status.json").exists()]
    if len(found) != 1:
        return {}
    try:
        arguments = read_document(file) if (file := found[0].with_name("args.yml")).exists() else {}
        settings = {"env": found[0].parent.name} | flatten({"hyperparams": read_document(found[0])})
    except BadInput as error:
        notes.append(f"{error}.")
        return {}
    given = {key: arguments[key] for key in _ZOO_ARGUMENTS if arguments.get(key) is not None}
    if isinstance(steps := arguments.get("n_timesteps"), int) and steps > 0:
        given["steps"] = steps
    return settings | flatten(given)
