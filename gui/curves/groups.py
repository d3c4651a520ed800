"""What an overlay shows: which runs are drawn as one, and in what colour."""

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

_STAND_INS = {EPISODE_REWARD: (EPISODE_REWARD, MEAN_REWARD, EVAL_REWARD)}
_DASHES = (Qt.PenStyle.SolidLine, Qt.PenStyle.DashLine, Qt.PenStyle.DotLine)


@dataclass(frozen=True)
class CurveStyle:
    """A place in the palette, and the person's own colour if they chose one."""

    number: int
    own_color: str = ""

    def color(self, colors: Colors) -> str:
        return self.own_color or colors.curves[self.number % len(colors.curves)]

    @property
    def style(self) -> Qt.PenStyle:
        """Once the palette is used up."""
        return _DASHES[0 if self.own_color else self.number // len(LIGHT.curves) % len(_DASHES)]


def styles_for(own_colors: Sequence[str]) -> list[CurveStyle]:
    """A curve whose colour the person gave to another takes a place in the palette that is free."""
    count = len(own_colors)
    taken = {number for number, each in enumerate(LIGHT.curves) if each in own_colors}
    free = (each for each in itertools.count() if each not in taken and (each >= count or own_colors[each]))
    return [CurveStyle(next(free) if each in taken and not own else each, own) for each, own in enumerate(own_colors)]


@dataclass(frozen=True, eq=False)
class RunGroup:
    """The runs that are drawn as one."""

    name: str
    look: CurveStyle
    runs: tuple[Curves, ...]

    def series(self, topic: MetricInfo) -> list[tuple[str, Series]]:
        """A log without single episodes shows its next best reward. All of a bundle show the same one."""
        names = _STAND_INS.get(topic.metric, (topic.metric,))
        metric = max(names, key=lambda name: sum(name in run for run in self.runs))
        return [(metric, run[metric]) for run in self.runs if metric in run]


@dataclass(frozen=True, eq=False)
class Overlay:
    run_groups: tuple[RunGroup, ...]
    statistic: Statistic
    budget: float
    """The most steps that a run under way will take."""

    def last(self, *, by_time: bool) -> float:
        return max((run.last(by_time=by_time) for run_group in self.run_groups for run in run_group.runs), default=0.0)

    @cached_property
    def metrics(self) -> set[str]:
        return {name for run_group in self.run_groups for run in run_group.runs for name in run}

    @cached_property
    def spans(self) -> tuple[float, float]:
        """In steps and in seconds."""
        return max(self.last(by_time=False), self.budget, 1), max(self.last(by_time=True), 1)
