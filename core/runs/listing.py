"""List runs and read their metrics, both Reins' own runs and those in other tools' logs."""

import os
import statistics
import threading
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..config.run_config import Settings
from ..errors import BadInput
from ..findings import catalogue
from ..util.data_folder import home
from ..util.remote_paths import machine_of
from .create_and_find import LOGS, add_pointer, digest_of, is_batch, known_folders, read_pointers, register_run
from .folder import RunFolder
from .labels import Labels, read_labels, write_labels
from .liveness import read_status
from .logs.reader import LogReader, LogRun, SearchResult, Stamp, log_names, search, stamp_of
from .metrics import EPISODE_REWARD, EVAL_REWARD, MEAN_REWARD, MetricReader, Points
from .read_whole_run import read_config
from .source_copy import HISTORY_FILE, SourceCopy, copies_in_use
from .status import RECENT_EPISODES, Phase, State, Status

JOURNAL_FILE = "journal.log"
"""The file that makes a batch a study."""
LISTED_KINDS = ("runs", "logs")
"""These are listed separately, so that reading a large log does not delay the status of any run."""

_SECONDS_A_LOG_IS_LIVE = 120
_IDLE_SECONDS_PER_SEARCH_SECOND = 30


@dataclass(frozen=True)
class ListedRun:
    """A listed run is one entry of the run list: a run folder, or a run found in another tool's logs."""

    path: Path
    """The run's folder or, for a run in another tool's logs, one of its files."""
    own_name: str
    """The name that comes from its folder, used unless the user has given it another."""
    status: Status
    labels: Labels
    log_files: tuple[Path, ...] = ()
    batch: Path | None = None
    """The folder of the batch that it belongs to."""
    study: Path | None = None
    """The same folder, if that batch is a study."""

    @property
    def name(self) -> str:
        return self.labels.name or self.own_name

    @property
    def folder(self) -> RunFolder:
        return RunFolder(self.path.parent if self.log_files else self.path)

    @property
    def machine(self) -> str:
        return machine_of(self.path)

    def relabel(self, labels: Labels) -> None:
        write_labels(_log_labels_path(self.path) if self.log_files else self.folder.labels, labels)


def read_listed_run(folder: RunFolder) -> ListedRun:
    """Read a run folder's status and labels into an entry of the run list."""
    batch = folder.path.parent if is_batch(folder.path.parent) else None
    study = batch if batch and is_study(batch) else None
    return ListedRun(folder.path, folder.name, read_status(folder.status), read_labels(folder.labels), (), batch, study)


def is_study(folder: Path) -> bool:
    return os.path.isfile(folder / JOURNAL_FILE)  # noqa: PTH113 (never raises)


def listed_logs(root: Path, runs: Sequence[LogRun], known: Collection[Path] = ()) -> list[ListedRun]:
    """Return an entry of the run list for each of `runs`, which are all from one folder.

    A run that gains a file keeps the path by which it was `known` or labelled.
    """
    paths = [max(run.files, key=lambda file: (file in known, _log_labels_path(file).exists())) for run in runs]
    names = log_names(root, runs[0].files[0].parent, len(runs)) if runs else []
    return [
        ListedRun(path, name, _status_of(run), read_labels(_log_labels_path(path)), run.files)
        for run, path, name in zip(runs, paths, names, strict=True)
    ]


def search_or_raise(root: Path) -> SearchResult:
    """Search `root` for runs and logs, and raise `BadInput` if there are none."""
    found = search(root)
    if not (found.runs or found.logs):
        kinds = "event files, progress.csv, progress.json, monitor.csv or evaluations.npz"
        raise BadInput(f"{root} is not a run folder, and has no runs, {kinds} in it")
    return found


def add_to_run_list(root: Path) -> SearchResult:
    """Add all runs and logs at or below `root` to the run list, including those that had been taken off it."""
    found = search_or_raise(root)
    for folder in found.runs:
        register_run(folder)
    if found.logs:
        add_pointer(root, LOGS)
    for path in (_log_labels_path(file) for files in found.logs.values() for file in files):
        if (labels := read_labels(path)).is_unlisted:
            write_labels(path, replace(labels, is_unlisted=False))
    return found


class RunLister:
    """List Reins' own runs, newest first. A run that is over is read again only when its folder has changed."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[Stamp | None, ListedRun]] = {}

    def list(self) -> list[ListedRun]:
        before = self._known
        self._known = {}
        for folder in known_folders():
            stamp = _settled_stamp(key := os.fspath(folder.path))
            known = before.get(key)
            if stamp and known and known[0] == stamp and known[1].status.state.is_over:
                self._known[key] = known
            else:
                with suppress(BadInput):
                    self._known[key] = stamp, read_listed_run(folder)
        return sorted((run for _, run in self._known.values()), key=lambda run: run.status.started, reverse=True)


@dataclass
class _LogFolder:
    stamps: list[tuple[Path, Stamp | None]] = field(default_factory=list)
    runs: list[ListedRun] = field(default_factory=list)
    reader: LogReader | None = None
    """Kept only while the files are being written, since it holds every point in memory."""


class LogLister:
    """List the runs in the log folders that the user has opened, including runs that have appeared there since."""

    def __init__(self) -> None:
        self._searches: dict[Path, tuple[float, SearchResult]] = {}
        self._folders: dict[tuple[Path, Path], _LogFolder] = {}
        self._labels_stamp: Stamp | None = None

    def search_again(self) -> None:
        """Forget the cached searches, so that the next `list` searches every folder again."""
        self._searches = {}

    def list(self) -> list[ListedRun]:
        before = self._folders
        self._folders = {}
        runs = dict[Path, ListedRun]()
        previous_stamp = self._labels_stamp
        self._labels_stamp = _settled_stamp(home() / "labels")
        for root in sorted(read_pointers(LOGS), key=lambda each: len(each.parts)):
            for path, files in self._search(root).logs.items():
                if any(file in runs for file in files):
                    continue  # already listed under an enclosing root
                folder = self._folders[root, path] = before.get((root, path), _LogFolder())
                _refresh(folder, root, files, relabelled=previous_stamp is None or previous_stamp != self._labels_stamp)
                runs |= {file: run for run in folder.runs for file in run.log_files}
        return [run for file, run in runs.items() if file == run.path and not run.labels.is_unlisted]

    def _search(self, root: Path) -> SearchResult:
        """Return the cached search of `root`, and repeat it at an interval proportional to how long it takes."""
        due, found = self._searches.get(root, (0.0, SearchResult()))
        if (start := time.monotonic()) >= due:
            with suppress(BadInput):
                found = search(root)
            self._searches[root] = start + (time.monotonic() - start) * _IDLE_SECONDS_PER_SEARCH_SECOND, found
        return found


class Listing:
    """List this machine's runs and logs, and add to them. Any thread may use it."""

    def __init__(self) -> None:
        self._logs = LogLister()
        self._listers = dict(zip(LISTED_KINDS, (RunLister().list, self._logs.list), strict=True))
        self._locks = {kind: threading.Lock() for kind in LISTED_KINDS}

    def add(self, paths: Sequence[Path]) -> set[Path]:
        """Add the runs and logs at or below `paths`, and return their folders and files."""
        found = list(map(add_to_run_list, paths))
        self._logs.search_again()
        folders = {folder.path for each in found for folder in each.runs}
        return folders | {file for each in found for files in each.logs.values() for file in files}

    def list(self, kind: str) -> list[ListedRun]:
        with self._locks[kind]:
            return self._listers[kind]()


def runs_below(root: Path | None) -> list[ListedRun]:
    """Return the runs and logs at or below `root`, or without it all that are listed."""
    if root is None:
        return [*RunLister().list(), *LogLister().list()]
    found = search_or_raise(root)
    logs = (run for files in found.logs.values() for run in listed_logs(root, LogReader().read(files)))
    return [*map(read_listed_run, found.runs), *logs]


def _refresh(folder: _LogFolder, root: Path, files: list[Path], *, relabelled: bool) -> None:
    stamps = [(file, stamp_of(file)) for file in files]
    if stamps != folder.stamps or folder.reader:
        reader = folder.reader or LogReader()
        folder.runs = listed_logs(root, reader.read(files), [run.path for run in folder.runs])
        folder.stamps = stamps
        folder.reader = None if all(run.status.state.is_over for run in folder.runs) else reader
    elif relabelled:
        folder.runs = [replace(run, labels=read_labels(_log_labels_path(run.path))) for run in folder.runs]


def _settled_stamp(folder: Path | str) -> Stamp | None:
    """Return a folder's stamp, or None if it changed in the last few seconds.

    Modification times are coarse, so a folder that has just changed may change again and keep its stamp.
    """
    stamp = stamp_of(folder) or (0, 0)
    return stamp if abs(time.time() - stamp[0] / 1e9) > 3 else None


def _log_labels_path(file: Path) -> Path:
    return home() / "labels" / f"{digest_of(file)}.json"


def _status_of(run: LogRun) -> Status:
    """Infer a status for a run in another tool's logs from its metrics and its files' age."""

    def finite(name: str) -> np.ndarray:
        values = run.metrics[name]["value"] if name in run.metrics else np.empty(0)
        return values[np.isfinite(values)]

    steps = max((int(points["step"][-1]) for points in run.metrics.values()), default=0)
    is_live = time.time() - run.modified < _SECONDS_A_LOG_IS_LIVE
    recent = finite(EPISODE_REWARD)[-RECENT_EPISODES:].tolist() or finite(MEAN_REWARD)[-1:].tolist()
    return Status(
        state=State.FAILED if not run.metrics else State.RUNNING if is_live else State.FINISHED,
        phase=Phase.ENDED,
        steps=steps,
        total_steps=steps,
        started=min((float(points["wall_time"][0]) for points in run.metrics.values()), default=run.modified),
        heartbeat=run.modified,
        recent_reward=statistics.mean(recent) if recent else None,
        best_eval=max(finite(EVAL_REWARD).tolist(), default=None),
        findings=tuple(catalogue.log_damage(note, has_points=bool(run.metrics)) for note in run.notes),
    )


@dataclass(frozen=True)
class NewData:
    """New data is what one `RunReader.read` found: points to append or to replace all others, and the settings."""

    points: dict[str, Points]
    replaces_all: bool
    settings: Settings
    sources: tuple[SourceCopy, ...] = ()
    is_partial: bool = False
    """Whether more points are still on their way from another machine."""


class RunReader:
    """Read one listed run's metrics and settings incrementally. Use it from one thread at a time."""

    def __init__(self, run: ListedRun) -> None:
        self._store = MetricReader(run.folder.metrics)
        self._logs = LogReader()
        self._log: LogRun | None = None
        self._settings: Settings = {}
        self._stamp: object = None
        self._sources: tuple[SourceCopy, ...] = ()
        self._source_stamp: object = None

    def read(self, run: ListedRun) -> NewData:
        if run.log_files:
            before = self._log
            self._log = next(iter(self._logs.read(run.log_files)), None)
            is_new = self._log is not before
            return NewData(
                self._log.metrics if self._log and is_new else {}, is_new, self._log.settings if self._log else {}
            )
        if (stamp := stamp_of(run.folder.config)) != self._stamp:
            with suppress(BadInput):  # the curves can be shown without the settings
                self._settings = read_config(run.folder).to_settings()
                self._stamp = stamp
        if (stamp := stamp_of(run.folder.source / HISTORY_FILE)) != self._source_stamp:
            self._source_stamp = stamp
            self._sources = copies_in_use(run.folder)
        return NewData(*self._store.read(), self._settings, self._sources)
