"""The runs that are ticked, and the curves of those that are shown together. It has no widgets."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QObject, QSettings, QTimer, Signal

from ...core.analysis.groups import FINAL_EPISODES, MEASURES, ComparedRun, Group, Grouping, grouped
from ...core.analysis.intervals import Statistic
from ...core.config.run_config import Settings
from ...core.errors import BadInput
from ...core.runs.listing import ListedRun, NewData, RunReader
from ...core.runs.metrics import EPISODE_REWARD
from ..curves.groups import CurveStyle, Overlay, RunGroup, styles_for
from ..curves.series import Curves
from ..workers.background import Background
from .run_catalog import RunCatalog

_POLL_MS = 500
_SECONDS_BETWEEN_SHOWINGS = 1.0
_READING = "comparing"


@dataclass
class _Followed:
    feed: RunReader
    curves: Curves = field(default_factory=lambda: Curves(0.0, {}))
    settings: Settings = field(default_factory=dict)
    problem: str = ""
    read_at: ListedRun | None = None
    """The run as it was listed then. One that is over and unchanged is not read again."""


class Comparison(QObject):
    changed = Signal()
    ticks_changed = Signal()

    def __init__(self, catalog: RunCatalog, background: Background, preferences: QSettings) -> None:
        super().__init__(catalog)
        self._catalog = catalog
        self._background = background
        self._preferences = preferences
        self.ticked: list[Path] = []
        self.paths: list[Path] = []
        """Those that are shown: the ticked ones, or one log alone."""
        self.grouping = Grouping.__members__.get(str(preferences.value("compare/grouping")), Grouping.SEEDS)
        self.statistic = Statistic.__members__.get(str(preferences.value("compare/statistic")), Statistic.IQM)
        self.groups: list[Group] = []
        self.overlay = Overlay((), self.statistic, 0)
        self.looks: dict[Path, CurveStyle] = {}
        self._followed: dict[Path, _Followed] = {}
        self.timer = QTimer(self, interval=_POLL_MS)
        self.timer.timeout.connect(self._poll)
        self.timer.start()
        catalog.listed.connect(self._drop_what_has_gone)

    @property
    def runs(self) -> list[ListedRun]:
        return [self._catalog.runs[path] for path in self.paths if path in self._catalog.runs]

    @property
    def is_loading(self) -> bool:
        return self.unread > 0

    @property
    def unread(self) -> int:
        return sum(self._followed[path].read_at is None for path in self.paths)

    @property
    def problems(self) -> list[str]:
        return [problem for path in self.paths if (problem := self._followed[path].problem)]

    def tick(self, paths: Iterable[Path]) -> None:
        self.ticked = list(dict.fromkeys(paths))
        self.ticks_changed.emit()

    def show(self, paths: Sequence[Path]) -> None:
        self.paths = [path for path in paths if path in self._catalog.runs]
        kept = {path: each for path, each in self._followed.items() if path in self.ticked or path in self.paths}
        self._followed = {run.path: _Followed(RunReader(run)) for run in self.runs} | kept
        self._regroup()
        self._poll()

    def choose(self, grouping: Grouping, statistic: Statistic) -> None:
        self.grouping = grouping
        self.statistic = statistic
        self._preferences.setValue("compare/grouping", grouping.name)
        self._preferences.setValue("compare/statistic", statistic.name)
        self._regroup()

    def _drop_what_has_gone(self) -> None:
        known = self._catalog.runs
        if any(path not in known for path in self.ticked):
            self.tick(path for path in self.ticked if path in known)
        if any(path not in known for path in self.paths):
            self.show(self.paths)

    def _poll(self) -> None:
        wanted = [(run, self._followed[run.path]) for run in self.runs]
        wanted = [(run, each) for run, each in wanted if run != each.read_at or not run.status.state.is_over]
        wanted.sort(key=lambda each: each[1].read_at is not None)
        if wanted and not self._background.is_busy(_READING):  # a feed gives each point only once
            self._background.run(_READING, partial(_read, wanted), self._take, self._catalog.failed.emit)

    def _take(self, results: list[tuple[ListedRun, _Followed, NewData | str, Curves | None]]) -> None:
        is_news = False
        for run, followed, reading, curves in results:
            is_news |= run != followed.read_at
            followed.read_at = run
            followed.problem = reading if isinstance(reading, str) else ""
            if isinstance(reading, NewData):
                is_news |= reading.replaces_all or bool(reading.points)
                followed.settings = reading.settings
                if curves is None:
                    followed.curves.add(reading.points)
                else:
                    followed.curves = curves
        if is_news:
            self._regroup()
        if self.is_loading:
            self._poll()

    def _regroup(self) -> None:
        followed = self._followed
        compared_runs = [
            ComparedRun(run, followed[run.path].settings, _finals(followed[run.path].curves)) for run in self.runs
        ]
        self.groups = grouped(compared_runs, self.grouping)
        run_groups = []
        labelled = ((each.run.labels.color for each in group.members) for group in self.groups)
        looks = styles_for([next(filter(None, colors), "") for colors in labelled])
        for look, group in zip(looks, self.groups, strict=True):
            runs = [each.run for each in group.members]
            run_groups.append(RunGroup(group.name, look, tuple(followed[run.path].curves for run in runs)))
            if self.paths == self.ticked:
                self.looks |= {run.path: look for run in runs}
        budgets = (run.status.total_steps for run in self.runs if not run.status.state.is_over)
        self.overlay = Overlay(tuple(run_groups), self.statistic, max(budgets, default=0))
        self.changed.emit()


def _read(wanted: list[tuple[ListedRun, _Followed]]) -> list[tuple[ListedRun, _Followed, NewData | str, Curves | None]]:
    results: list[tuple[ListedRun, _Followed, NewData | str, Curves | None]] = []
    enough = time.monotonic() + _SECONDS_BETWEEN_SHOWINGS
    for run, followed in wanted:
        if time.monotonic() > enough and followed.read_at is None:
            break
        try:
            reading = followed.feed.read(run)
        except BadInput as problem:
            results.append((run, followed, f"{problem}.", None))
            continue
        # A run's clock starts with its first point, however long it was queued.
        curves = Curves(np.inf, reading.points) if reading.replaces_all or not followed.curves else None
        results.append((run, followed, reading, curves))
    return results


def _finals(curves: Curves) -> dict[str, float]:
    finals = {}
    for measure in MEASURES.keys() & curves.keys():
        values = curves[measure].values[-FINAL_EPISODES if measure == EPISODE_REWARD else -1 :]
        if len(values := values[np.isfinite(values)]):
            finals[measure] = float(values.mean())
    return finals
