"""Describe a comparison of runs: which runs are drawn as one curve, and in what colour."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from PySide6.QtCore import Qt

from ...core.analysis.intervals import Statistic
from ...core.runs.metrics import EPISODE_REWARD, EVAL_REWARD, MEAN_REWARD
from ..theme import LIGHT, Colors
from .metric_info import MetricInfo
from .series import Curves, Series

_FALLBACK_METRICS = {EPISODE_REWARD: (EPISODE_REWARD, MEAN_REWARD, EVAL_REWARD)}
_DASHES = (Qt.PenStyle.SolidLine, Qt.PenStyle.DashLine, Qt.PenStyle.DotLine)


@dataclass(frozen=True)
class CurveStyle:
    """A curve's style is its index in the palette, and the user's own colour if they chose one."""

    number: int
    own_color: str = ""

    def color(self, colors: Colors) -> str:
        return self.own_color or colors.curves[self.number % len(colors.curves)]

    @property
    def style(self) -> Qt.PenStyle:
        """Return the pen style: solid, then dashed, then dotted, changing each time the palette is used up."""
        return _DASHES[0 if self.own_color else self.number // len(LIGHT.curves) % len(_DASHES)]


def styles_for(own_colors: Sequence[str]) -> list[CurveStyle]:
    """Return a style for each curve, given the colour that the user chose for it, or an empty string.

    A curve whose palette colour the user gave to another curve takes a free index in the palette.
    """
    count = len(own_colors)
    taken = {number for number, each in enumerate(LIGHT.curves) if each in own_colors}
    free = (each for each in itertools.count() if each not in taken and (each >= count or own_colors[each]))
    return [CurveStyle(next(free) if each in taken and not own else each, own) for each, own in enumerate(own_colors)]


@dataclass(frozen=True, eq=False)
class RunGroup:
    """A run group holds the runs that are drawn as one curve, such as the seeds of one configuration."""

    name: str
    curve_style: CurveStyle
    runs: tuple[Curves, ...]

    def series(self, metric_info: MetricInfo) -> tuple[str, list[Series]]:
        """Return the name of the metric to show, and its series from each run that has it.

        For logs without single episodes, SB3's mean reward or the evaluation reward replaces the episode reward. The
        whole group shows the same metric: the one that most of its runs have.
        """
        names = _FALLBACK_METRICS.get(metric_info.metric, (metric_info.metric,))
        metric = max(names, key=lambda name: sum(name in run for run in self.runs))
        return metric, [run[metric] for run in self.runs if metric in run]


@dataclass(frozen=True, eq=False)
class Overlay:
    """An overlay holds the run groups that are compared on the same charts, and the statistic that sums each up."""

    run_groups: tuple[RunGroup, ...]
    statistic: Statistic
    budget: float
    """The largest step budget among the unfinished runs."""
    best: frozenset[str] = frozenset()
    """The names of the groups with the best final scores, if there are too many groups to tell all apart."""

    def last(self, *, by_time: bool) -> float:
        """Return the latest step of any run, or with `by_time` the latest time in seconds."""
        return max((run.last(by_time=by_time) for run_group in self.run_groups for run in run_group.runs), default=0.0)

    @cached_property
    def metrics(self) -> set[str]:
        return {name for run_group in self.run_groups for run in run_group.runs for name in run}

    @cached_property
    def spans(self) -> tuple[float, float]:
        """Return the length of the x axis, in steps and in seconds."""
        return max(self.last(by_time=False), self.budget, 1), max(self.last(by_time=True), 1)
