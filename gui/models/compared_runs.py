"""Keep track of the ticked runs, and read and group the curves of those that are compared."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QObject, QSettings, QTimer, Signal

from ...core.analysis.groups import (
    ComparedRun,
    Group,
    Grouping,
    best_first,
    final_scores,
    grouped,
)
from ...core.analysis.intervals import Statistic
from ...core.config.run_config import Settings
from ...core.errors import BadInput, CommandFailed
from ...core.remote.points import RemoteReader, reader_for
from ...core.runs.listing import ListedRun, NewData, RunReader
from ...core.runs.source_copy import SourceCopy
from ...core.runs.status import State
from ..curves.groups import CurveStyle, Overlay, RunGroup, styles_for
from ..curves.series import Curves
from ..workers.background import Background
from .run_catalog import RunCatalog

_MOST_EQUAL_CURVES = 8
_CURVES_THAT_STAND_OUT = 5
_POLL_MS = 500
_BATCH_SECONDS = 1.0
_SECONDS_WHILE_PAUSED = 10.0
_READING = "comparing"


@dataclass
class _Followed:
    """A followed run has a reader, and the curves and settings that were read from it so far."""

    reader: RunReader | RemoteReader
    curves: Curves = field(default_factory=lambda: Curves(0.0, {}))
    settings: Settings = field(default_factory=dict)
    sources: tuple[SourceCopy, ...] = ()
    problem: str = ""
    last_listing: ListedRun | None = None
    """The run's listing at the last read. A run that is over and unchanged is not read again."""
    is_partial: bool = False

    def is_behind(self, run: ListedRun) -> bool:
        """Return whether the run may have more points. One on another machine is asked only as its listing changes."""
        last = self.last_listing
        if run.machine and last and last.status.state is run.status.state is State.PAUSED and not self.is_partial:
            is_unchanged = (run.labels, run.status.steps) == (last.labels, last.status.steps)
            return not is_unchanged or run.status.heartbeat > last.status.heartbeat + _SECONDS_WHILE_PAUSED
        return run != last or self.is_partial or not (run.status.state.is_over or run.machine)


class Comparison(QObject):
    """Poll the compared runs in the background, and group their curves into an `Overlay`."""

    changed = Signal()
    ticks_changed = Signal()

    def __init__(self, catalog: RunCatalog, background: Background, preferences: QSettings) -> None:
        super().__init__(catalog)
        self._catalog = catalog
        self._background = background
        self._preferences = preferences
        self.ticked: list[Path] = []
        self.paths: list[Path] = []
        """The runs that are shown: the ticked ones, or a single log."""
        self.grouping = Grouping.__members__.get(str(preferences.value("compare/grouping")), Grouping.SEEDS)
        self.statistic = Statistic.__members__.get(str(preferences.value("compare/statistic")), Statistic.IQM)
        self.groups: list[Group] = []
        self.ranked: list[Group] = []
        """The same groups, best first."""
        self.overlay = Overlay((), self.statistic, 0)
        self.curve_styles: dict[Path, CurveStyle] = {}
        self._followed: dict[Path, _Followed] = {}
        self.timer = QTimer(self, interval=_POLL_MS)
        self.timer.timeout.connect(self._poll)
        self.timer.start()
        catalog.listed.connect(self._drop_unlisted_runs)

    @property
    def runs(self) -> list[ListedRun]:
        return [self._catalog.runs[path] for path in self.paths if path in self._catalog.runs]

    @property
    def is_loading(self) -> bool:
        return self.unread > 0

    @property
    def unread(self) -> int:
        return sum(self._followed[path].last_listing is None for path in self.paths)

    @property
    def problems(self) -> list[str]:
        return [problem for path in self.paths if (problem := self._followed[path].problem)]

    def tick(self, paths: Iterable[Path]) -> None:
        """Replace the ticked runs with `paths`."""
        self.ticked = list(dict.fromkeys(paths))
        self.ticks_changed.emit()

    def show(self, paths: Sequence[Path]) -> None:
        """Compare the runs at `paths`, keeping what was already read of the runs that stay ticked or shown."""
        self.paths = [path for path in paths if path in self._catalog.runs]
        kept = {path: each for path, each in self._followed.items() if path in self.ticked or path in self.paths}
        self._followed = {run.path: _Followed(reader_for(run)) for run in self.runs} | kept
        self._regroup()
        self._poll()

    def choose(self, grouping: Grouping, statistic: Statistic) -> None:
        """Regroup the runs, and store the grouping and the statistic in the preferences."""
        self.grouping = grouping
        self.statistic = statistic
        self._preferences.setValue("compare/grouping", grouping.name)
        self._preferences.setValue("compare/statistic", statistic.name)
        self._regroup()

    def _drop_unlisted_runs(self) -> None:
        known = self._catalog.runs
        if any(path not in known for path in self.ticked):
            self.tick(path for path in self.ticked if path in known)
        if any(path not in known for path in self.paths):
            self.show(self.paths)

    def _poll(self) -> None:
        wanted = [(run, self._followed[run.path]) for run in self.runs]
        wanted = [(run, each) for run, each in wanted if each.is_behind(run)]
        wanted.sort(key=lambda each: each[1].last_listing is not None)
        if wanted and not self._background.is_busy(_READING):  # a reader returns each point only once
            self._background.run(_READING, partial(_read, wanted), self._apply_results, self._catalog.failed.emit)

    def _apply_results(self, results: list[tuple[ListedRun, _Followed, NewData | str, Curves | None]]) -> None:
        has_changed = False
        for run, followed, new_data, curves in results:
            has_changed |= run != followed.last_listing or bool(followed.problem) != isinstance(new_data, str)
            followed.last_listing = run
            followed.is_partial = new_data.is_partial if isinstance(new_data, NewData) else bool(run.machine)
            followed.problem = new_data if isinstance(new_data, str) else ""
            if isinstance(new_data, NewData):
                has_changed |= new_data.replaces_all or bool(new_data.points)
                followed.settings = new_data.settings
                followed.sources = new_data.sources
                if curves is None:
                    followed.curves.add(new_data.points)
                else:
                    followed.curves = curves
        if has_changed:
            self._regroup()
        if self.is_loading or any(each.is_partial and not each.problem for _, each, *_ in results):
            self._poll()

    def _regroup(self) -> None:
        followed = self._followed
        compared_runs = [
            ComparedRun(
                run,
                each.settings,
                final_scores({name: curve.values for name, curve in each.curves.items()}),
                each.sources,
            )
            for run, each in ((run, followed[run.path]) for run in self.runs)
        ]
        self.groups = grouped(compared_runs, self.grouping)
        run_groups = []
        labelled = ((each.run.labels.color for each in group.members) for group in self.groups)
        curve_styles = styles_for([next(filter(None, colors), "") for colors in labelled])
        for curve_style, group in zip(curve_styles, self.groups, strict=True):
            runs = [each.run for each in group.members]
            run_groups.append(RunGroup(group.name, curve_style, tuple(followed[run.path].curves for run in runs)))
            if self.paths == self.ticked:
                self.curve_styles |= {run.path: curve_style for run in runs}
        budgets = (run.status.total_steps for run in self.runs if not run.status.state.is_over)
        self.ranked = best_first(self.groups, self.statistic)
        standing_out = self.ranked[:_CURVES_THAT_STAND_OUT] if len(self.groups) > _MOST_EQUAL_CURVES else []
        best = frozenset(each.name for each in standing_out)
        self.overlay = Overlay(tuple(run_groups), self.statistic, max(budgets, default=0), best)
        self.changed.emit()


def _read(wanted: list[tuple[ListedRun, _Followed]]) -> list[tuple[ListedRun, _Followed, NewData | str, Curves | None]]:
    """Read the new points of each run, on a background thread.

    Once the time for a batch is up, runs that were never read wait for the next, so that the first curves show early.
    """
    results: list[tuple[ListedRun, _Followed, NewData | str, Curves | None]] = []
    deadline = time.monotonic() + _BATCH_SECONDS
    for run, followed in wanted:
        if time.monotonic() > deadline and followed.last_listing is None:
            break
        try:
            new_data = followed.reader.read(run)
        except (BadInput, CommandFailed) as problem:
            results.append((run, followed, f"{problem}.", None))
            continue
        # A run's clock starts with its first point, however long it was queued.
        curves = Curves(np.inf, new_data.points) if new_data.replaces_all or not followed.curves else None
        results.append((run, followed, new_data, curves))
    return results
