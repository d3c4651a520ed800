"""Find run folders and other tools' logs below a folder, and read those logs."""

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
from ...util import size_limits
from ..folder import RunFolder
from ..metrics import Points
from .csv_log import read_text
from .evaluations import read_evaluations
from .log_file import LogFile
from .merge import EVALUATIONS, EVENTS, MONITOR, PROGRESS, merge_into_runs
from .monitor import is_monitor_text, read_monitor
from .sb3_progress_file import read_progress_csv, read_progress_json
from .tfevents import EventFile

_SKIPPED_FOLDERS = ("node_modules", "site-packages", "__pycache__")
_RUN_FOLDER_FILES = {"status.json", "config.yml"}

_NAME_PATTERNS = {
    EVENTS: re.compile(r"tfevents(?!.*\.(profile-empty|sagemaker-uploaded)$)"),
    MONITOR: re.compile(r"monitor.*\.csv$"),
    PROGRESS: re.compile(r"progress.*\.(csv|json)$"),
    EVALUATIONS: re.compile(r"evaluations.*\.npz$"),
}
_ZOO_ARGUMENTS = ("algo", "env", "seed", "env_kwargs")

Stamp = tuple[int, int]
"""A file's modification time in nanoseconds and its size, which together show whether it has changed."""


@dataclass
class SearchResult:
    """A search result holds the run folders and the log files that were found below a folder."""

    runs: list[RunFolder] = field(default_factory=list)
    logs: dict[Path, list[Path]] = field(default_factory=dict)
    """The log files in each folder."""


def search(root: Path) -> SearchResult:
    """Find the run folders and log files at or below `root`.

    Symbolic links are followed, but no folder is entered twice. Hidden folders are skipped.
    """
    if root.is_file():
        return SearchResult(logs={root.parent: [root]})
    found = SearchResult()
    waiting = [str(root)]
    seen = set()
    while waiting:
        folder = waiting.pop()
        with suppress(OSError):
            if (real_path := os.path.realpath(folder)) in seen:
                continue
            seen.add(real_path)
            size_limits.require_within(size_limits.FOLDERS_SEARCHED, len(seen), f"{root} has at least {{}} folders")
            with os.scandir(folder) as listing:
                entries = {each.name: each for each in listing if not each.name.startswith(".")}
            if entries.keys() >= _RUN_FOLDER_FILES:
                found.runs.append(RunFolder(Path(real_path)))
                continue
            inner = [name for name, each in entries.items() if each.is_dir() and name not in _SKIPPED_FOLDERS]
            waiting += [entries[name].path for name in sorted(inner, key=natural_order, reverse=True)]
            if files := [Path(each.path) for name, each in entries.items() if kind_by_name(name) and each.is_file()]:
                found.logs[Path(folder)] = sorted(files)
    return found


def log_names(root: Path, folder: Path, count: int) -> list[str]:
    """Return names for the `count` runs in a `folder` that a search of `root` has found."""
    name = folder.relative_to(root).as_posix() if root in folder.parents else folder.name
    return [name] if count == 1 else [f"{name} ({number + 1})" for number in range(count)]


def natural_order(text: str) -> list[str]:
    """Return a sort key that compares numbers by value, so that PPO_2 comes before PPO_10."""
    # The digits after a setting's decimal point are compared as they stand, so that x=0.001 comes before x=0.01.
    pieces = re.split(r"((?<==)\d+\.\d+|\d+)", text.casefold())
    return [
        each.zfill(24 + len(each) - len(each.partition(".")[0])) if index % 2 else each
        for index, each in enumerate(pieces)
    ]


@dataclass(frozen=True)
class LogRun:
    """A log run is one training run, merged from one or more of another tool's log files."""

    files: tuple[Path, ...]
    metrics: dict[str, Points]
    """Each metric's points, sorted by step. Empty if the file could not be read."""
    settings: Settings
    notes: tuple[str, ...]
    modified: float


def kind_by_name(name: str) -> str | None:
    """Return the kind of log that a file's name suggests, or None if it is not a log's name."""
    is_leftover = name.startswith((".", "~$"))  # macOS's `._` files, and a spreadsheet's locks
    return (
        None
        if is_leftover
        else next((kind for kind, pattern in _NAME_PATTERNS.items() if pattern.search(name.lower())), None)
    )


def stamp_of(path: Path | str) -> Stamp | None:
    """Return a path's modification time and size, or None if they cannot be read."""
    try:
        status = os.stat(path)  # noqa: PTH116 (a list of a thousand runs asks for these every second or two)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


class LogReader:
    """Read one folder's log files into runs, and read a file again only when it has changed."""

    def __init__(self) -> None:
        self._readers: dict[Path, tuple[str, Callable[[], LogFile]]] = {}
        self._logs: dict[Path, tuple[Stamp, LogFile]] = {}
        self._runs: list[LogRun] = []

    def read(self, files: Sequence[Path]) -> list[LogRun]:
        """Return the runs in `files`, which must all be in one folder."""
        stamps = {file: stamp for file in files if (stamp := stamp_of(file))}
        if stamps != {file: stamp for file, (stamp, _) in self._logs.items()}:
            self._runs = self._read(stamps)
        return self._runs

    def _read(self, stamps: dict[Path, Stamp]) -> list[LogRun]:
        by_kind: dict[str, list[LogFile]] = {kind: [] for kind in _NAME_PATTERNS}
        self._logs = {file: (stamp, self._read_file(file, stamp)) for file, stamp in stamps.items()}
        for file, (_, log) in self._logs.items():
            if log.metrics:
                by_kind[self._readers[file][0]].append(log)
        runs = [(run.files, run.merged) for run in merge_into_runs(by_kind)]
        unreadable = [log for _, log in self._logs.values() if log.notes and not log.metrics]
        notes = [note for log in unreadable for note in log.notes]
        if unreadable and not runs:
            runs = [([log.path for log in unreadable], LogFile(unreadable[0].path))]
        settings = _zoo_settings(runs[0][0][0].parent, notes) if len(runs) == 1 else {}
        runs.sort(key=lambda run: (run[1].started or math.inf, run[0][0]))
        return [
            LogRun(tuple(files), log.metrics, settings, (*log.notes, *notes), max(stamps[f][0] for f in files) / 1e9)
            for files, log in runs
        ]

    def _read_file(self, file: Path, stamp: Stamp) -> LogFile:
        known = self._logs.get(file)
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
        # SB3 rewrites some files whole, so the error may be temporary: keep the points that were read before.
        return LogFile(file, known[1].metrics if known else {}, [problem], known[1].started if known else None)


def _reader_of(file: Path) -> tuple[str, Callable[[], LogFile]]:
    """Return a file's kind and a function that reads it.

    A file that the user opened directly can have any name, so its suffix and contents are used too.
    """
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
    """Read a run's settings from RL Zoo's `config.yml` and `args.yml`, and add any problem to `notes`.

    RL Zoo keeps them in a subfolder named after the environment.
    """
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
