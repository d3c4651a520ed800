"""Several runs' curves of one metric: a line for a run, and for a group of seeds one line in its band."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from PySide6.QtGui import QColor

from ...core.analysis.intervals import Statistic, summarise
from ...core.runs.metrics import MEAN_REWARD
from ..curves.downsampling import Floats
from ..curves.groups import RunGroup
from ..curves.metric_info import MetricInfo
from ..curves.series import XY, Series, View
from ..theme import Colors, faded, translucent
from .shapes import HAIRLINE, Band, Curve, Shape

_BAND_POINTS = 200
_MOST_WITH_RAW_POINTS = 3
_CURVES_PER_PIXEL_OF_WIDTH = 16
_WIDEST_COLUMN = 4
"""A column keeps its lowest and highest value. In a crowd of curves, it can be a few pixels wide."""


@dataclass(frozen=True, eq=False)
class GroupCurve:
    run_group: RunGroup
    metric: str
    line: XY
    count: int = 1
    band: tuple[Floats, Floats] | None = None
    faint: tuple[XY, ...] = ()
    """Behind it: a run's own points, or a group's runs."""
    is_dense: bool = False

    def shapes(self, colors: Colors, width: float) -> list[Shape]:
        color = self.run_group.look.color(colors)
        style = self.run_group.look.style
        faint = faded(color, colors.surface, 0.25) if self.faint else QColor()
        return [
            *(Curve(*line, faint, is_jagged=not self.band, is_faint=True) for line in self.faint),
            *([Band(self.line[0], *self.band, translucent(color, 0.2))] if self.band else []),
            Curve(*self.line, QColor(color), HAIRLINE if self.is_dense else width, style, self.is_dense),
        ]


def gets_smoothed(topic: MetricInfo, metric: str, view: View) -> bool:
    """Evaluations that stand in for the reward do not."""
    return topic.noisy and metric in (topic.metric, MEAN_REWARD) and view.smoothing > 0


def group_curves_of(
    run_groups: Sequence[RunGroup], topic: MetricInfo, view: View, statistic: Statistic
) -> list[GroupCurve]:
    strokes = []
    view = replace(
        view, pixels=view.pixels // min(1 + len(run_groups) // _CURVES_PER_PIXEL_OF_WIDTH, _WIDEST_COLUMN) + 1
    )
    for run_group in run_groups:
        if not (found := run_group.series(topic)):
            continue
        metric = found[0][0]
        series = [each for _, each in found]
        is_smoothed = gets_smoothed(topic, metric, view)
        if len(series) > 1:
            strokes.append(_of_a_group(run_group, metric, series, view, statistic, is_smoothed=is_smoothed))
        elif is_smoothed:
            raw = (view.scaled(series[0].outline(view)),) if len(run_groups) <= _MOST_WITH_RAW_POINTS else ()
            strokes.append(GroupCurve(run_group, metric, view.scaled(series[0].running_mean(view)), faint=raw))
        else:
            line = view.scaled(series[0].outline(view))
            strokes.append(GroupCurve(run_group, metric, line, is_dense=topic.noisy and len(line[0]) > view.pixels / 2))
    return strokes


def _of_a_group(
    run_group: RunGroup, metric: str, series: list[Series], view: View, statistic: Statistic, *, is_smoothed: bool
) -> GroupCurve:
    """Only where every run has a value: otherwise the curve would jump as runs come and go."""

    def line_of(each: Series) -> XY:
        part = each.visible(view)
        if is_smoothed:
            return each.running_mean(view)
        if part.stop - part.start <= 2 * view.pixels:
            return each.x(view)[part], each.values[part]
        steps = each.steps[part.stop - 1] - each.steps[part.start]
        return each.running_mean(replace(view, smoothing=max(steps / _BAND_POINTS, 1)))

    lines = list(map(line_of, series))
    first = max(x[0] for x, _ in lines)
    last = min(x[-1] for x, _ in lines)
    x = np.unique(np.concatenate([x[(x >= first) & (x <= last)] for x, _ in lines]))
    x = x if len(x) <= _BAND_POINTS else np.linspace(first, last, _BAND_POINTS)
    middle, low, high = summarise(np.array([np.interp(x, *line) for line in lines]), statistic)
    band = view.y(low), view.y(high)
    return GroupCurve(run_group, metric, (x, view.y(middle)), len(series), band, tuple(map(view.scaled, lines)))
