"""Charts with several runs on each."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QPointF

from ...core.util.formatting import format_duration, format_value
from ..curves.groups import Overlay
from ..curves.metric_info import MetricInfo, single_metrics
from ..curves.series import View
from ..theme import Colors, translucent
from .chart import Chart
from .chart_grid import ChartGrid
from .group_curves import GroupCurve, group_curves_of
from .shapes import HAIRLINE, Band, Shape

_MOST_BOLD = 8
_LONGEST_NAME = 48


class OverlayChart(Chart[Overlay]):
    def __init__(self, topic: MetricInfo, colors: Colors) -> None:
        super().__init__(topic, colors)
        self.strokes: list[GroupCurve] = []
        self._highlighted: str | None = None
        self.set_colors(colors)

    def highlight(self, name: str | None) -> None:
        self._highlighted = name
        if self._subject and self.view and self.isVisible():
            self.draw(self._subject, self.view)

    def _content(self, overlay: Overlay) -> object:
        return self._highlighted  # an overlay is made anew whenever a run has changed

    def _plot(self, overlay: Overlay, view: View) -> list[Shape]:
        self.strokes = group_curves_of(overlay.run_groups, self.topic, view, overlay.statistic)
        if self.canvas.is_small:  # it has no room for a group's own runs
            self.strokes = [replace(each, faint=()) if each.band else each for each in self.strokes]
        width = HAIRLINE if len(self.strokes) > _MOST_BOLD else 1.5 if self.canvas.is_small else 2.2
        return [shape for stroke in self.strokes for shape in stroke.shapes(self._colors, width)]

    def _why_no_points(self, overlay: Overlay) -> str:
        return "No points yet"

    def _annotate(self, overlay: Overlay, view: View) -> list[Shape]:
        others = sorted({each.metric for each in self.strokes} - {self.topic.metric})
        is_mixed = len({each.metric for each in self.strokes}) > 1
        self._summary.setText(f"{'some from ' if is_mixed else ''}{', '.join(others)}" if others else "")
        chosen = next((each for each in self.strokes if each.run_group.name == self._highlighted), None)
        if chosen is None or len(self.strokes) == 1:
            return []
        x = np.array(view.x_range)
        (low, high) = self.canvas.box.viewRange()[1]
        veil = Band(x, np.full(2, low), np.full(2, high), translucent(self._colors.surface, 0.6))
        return [veil, *chosen.shapes(self._colors, 2.4)]

    def _describe(self, point: QPointF | None) -> tuple[float, list[str]] | None:
        view = self.view
        (across, up) = self.canvas.box.viewPixelSize()
        nearest = []
        for stroke in self.strokes if point else ():
            x, y = stroke.line
            if point and np.isfinite(y).any():
                index = int(np.where(np.isfinite(y), abs(x - point.x()), np.inf).argmin())
                nearest.append((np.hypot((x[index] - point.x()) / across, (y[index] - point.y()) / up), index, stroke))
        _, index, found = min(nearest, key=lambda each: each[0], default=(0, 0, None))
        self.highlight(found.run_group.name if found else None)
        if not (found and view):
            return None
        x = found.line[0][index]
        name = found.run_group.name
        value, *ends = (
            format_value(10 ** y[index] if view.log else y[index]) for y in (found.line[1], *(found.band or ()))
        )
        lines = [name if len(name) <= _LONGEST_NAME else f"{name[:16]}…{name[16 - _LONGEST_NAME :]}"]
        lines += [f"{format_duration(x) if view.by_time else f'Step {x:,.0f}'}: {value}"]
        return x, lines + ([f"{ends[0]} to {ends[1]}, over {found.count} runs"] if ends else [])


class OverlayGrid(ChartGrid[Overlay]):
    split_key = "OverlayBoard/split"

    def highlight(self, name: str | None) -> None:
        for chart in self.charts.values():
            assert isinstance(chart, OverlayChart)
            chart.highlight(name)

    def _new_chart(self, topic: MetricInfo, colors: Colors) -> OverlayChart:
        return OverlayChart(topic, colors)

    def _metrics_of(self, overlay: Overlay) -> Collection[str]:
        return overlay.metrics

    def _topics(self, metrics: set[str]) -> list[MetricInfo]:
        return single_metrics(metrics)

    def _span(self, overlay: Overlay, *, by_time: bool) -> float:
        return overlay.spans[by_time]
