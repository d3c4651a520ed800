"""Compute the curves that compare runs on one metric: a line for a single run, and a line in a band for a group."""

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
from .paint_primitives import HAIRLINE, Band, Curve, Shape

_BAND_POINTS = 200
_MAX_GROUPS_WITH_RAW_POINTS = 3
_CURVES_PER_PIXEL_OF_WIDTH = 16
_MAX_COLUMN_PIXELS = 4
"""Downsampling keeps each column's lowest and highest value. With many curves, a column can be a few pixels wide."""


@dataclass(frozen=True, eq=False)
class GroupCurve:
    """A group curve holds a run group's line for one metric and, for several runs, its confidence band."""

    run_group: RunGroup
    metric: str
    line: XY
    count: int = 1
    band: tuple[Floats, Floats] | None = None
    faint: tuple[XY, ...] = ()
    """The faint lines behind it: a single run's raw points, or each run of a group."""
    is_dense: bool = False

    def shapes(self, colors: Colors, width: float) -> list[Shape]:
        color = self.run_group.curve_style.color(colors)
        style = self.run_group.curve_style.style
        faint = faded(color, colors.surface, 0.25)
        return [
            *(Curve(*line, faint, is_jagged=not self.band, is_faint=True) for line in self.faint),
            *([Band(self.line[0], *self.band, translucent(color, 0.2))] if self.band else []),
            Curve(*self.line, QColor(color), HAIRLINE if self.is_dense else width, style, self.is_dense),
        ]

    def pale_line(self, colors: Colors) -> Shape:
        """Return the line alone, as the background for other curves."""
        color = faded(self.run_group.curve_style.color(colors), colors.surface, 0.3)
        return Curve(*self.line, color, is_jagged=self.is_dense)


def gets_smoothed(metric_info: MetricInfo, metric: str, view: View) -> bool:
    """Return whether the metric is smoothed in this view; evaluations that replace the episode reward never are."""
    return metric_info.noisy and metric in (metric_info.metric, MEAN_REWARD) and view.smoothing > 0


def group_curves_of(
    run_groups: Sequence[RunGroup], metric_info: MetricInfo, view: View, statistic: Statistic
) -> list[GroupCurve]:
    """Return a curve for each run group that has the metric."""
    curves = []
    view = replace(
        view, pixels=view.pixels // min(1 + len(run_groups) // _CURVES_PER_PIXEL_OF_WIDTH, _MAX_COLUMN_PIXELS) + 1
    )
    for run_group in run_groups:
        metric, series = run_group.series(metric_info)
        if not series:
            continue
        is_smoothed = gets_smoothed(metric_info, metric, view)
        if len(series) > 1:
            curves.append(_aggregate(run_group, metric, series, view, statistic, is_smoothed=is_smoothed))
        elif is_smoothed:
            raw = (view.scaled(series[0].outline(view)),) if len(run_groups) <= _MAX_GROUPS_WITH_RAW_POINTS else ()
            curves.append(GroupCurve(run_group, metric, view.scaled(series[0].running_mean(view)), faint=raw))
        else:
            line = view.scaled(series[0].outline(view))
            curves.append(
                GroupCurve(run_group, metric, line, is_dense=metric_info.noisy and len(line[0]) > view.pixels / 2)
            )
    return curves


def _aggregate(
    run_group: RunGroup, metric: str, series: list[Series], view: View, statistic: Statistic, *, is_smoothed: bool
) -> GroupCurve:
    """Combine several runs into their mean or interquartile mean, in a 95 % percentile bootstrap band.

    The curve covers only the range where every run has values. Otherwise it would jump where a run starts or ends.
    """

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
