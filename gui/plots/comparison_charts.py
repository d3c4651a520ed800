"""Draw charts that overlay several runs."""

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
from .mean_and_band_curves import GroupCurve, group_curves_of
from .paint_primitives import Band, Shape

_LONGEST_NAME = 48


class OverlayChart(Chart[Overlay]):
    """Draw one metric for several run groups, and highlight the curve nearest to the mouse."""

    def __init__(self, metric_info: MetricInfo, colors: Colors) -> None:
        super().__init__(metric_info, colors)
        self.group_curves: list[GroupCurve] = []
        self._highlighted: str | None = None
        self.canvas.hover_ended.connect(lambda: self.highlight(None))

    def highlight(self, name: str | None) -> None:
        """Highlight the named group by dimming the others; None removes the highlight."""
        self._highlighted = name
        self._redraw()

    def _cache_key(self, overlay: Overlay) -> object:
        return self._highlighted  # a change to a run creates a new overlay, which `draw` notices

    def _plot(self, overlay: Overlay, view: View) -> list[Shape]:
        self.group_curves = group_curves_of(overlay.run_groups, self.metric_info, view, overlay.statistic)
        if self.canvas.is_small:  # too small to show a group's individual runs
            self.group_curves = [replace(each, faint=()) if each.band else each for each in self.group_curves]
        width = 1.5 if self.canvas.is_small else 2.2
        bold = [each for each in self.group_curves if not overlay.best or each.run_group.name in overlay.best]
        pale = [each.pale_line(self._colors) for each in self.group_curves if each not in bold]
        return [*pale, *(shape for curve in bold for shape in curve.shapes(self._colors, width))]

    def _why_no_points(self, overlay: Overlay) -> str:
        return "No points yet"

    def _annotate(self, overlay: Overlay, view: View) -> list[Shape]:
        others = sorted({each.metric for each in self.group_curves} - {self.metric_info.metric})
        is_mixed = len({each.metric for each in self.group_curves}) > 1
        remarks = [f"{'some from ' if is_mixed else ''}{', '.join(others)}"] if others else []
        remarks += [f"the best {len(overlay.best)} are bold"] if overlay.best and not self.canvas.is_small else []
        self._summary.setText("; ".join(remarks))
        chosen = next((each for each in self.group_curves if each.run_group.name == self._highlighted), None)
        if chosen is None or len(self.group_curves) == 1:
            return []
        x = np.array(view.x_range)
        (low, high) = self.canvas.box.viewRange()[1]
        dimming = Band(x, np.full(2, low), np.full(2, high), translucent(self._colors.surface, 0.6))
        return [dimming, *chosen.shapes(self._colors, 2.4)]

    def _describe(self, point: QPointF) -> tuple[float, list[str]] | None:
        view = self.view
        (x_unit, y_unit) = self.canvas.box.viewPixelSize()
        nearest = []
        for curve in self.group_curves:
            x, y = curve.line
            if np.isfinite(y).any():
                index = int(np.where(np.isfinite(y), abs(x - point.x()), np.inf).argmin())
                nearest.append(
                    (np.hypot((x[index] - point.x()) / x_unit, (y[index] - point.y()) / y_unit), index, curve)
                )
        if not (nearest and view):
            self.highlight(None)
            return None
        _, index, found = min(nearest, key=lambda each: each[0])
        self.highlight(found.run_group.name)
        x = found.line[0][index]
        name = found.run_group.name
        value, *ends = (
            format_value(10 ** y[index] if view.log else y[index]) for y in (found.line[1], *(found.band or ()))
        )
        lines = [name if len(name) <= _LONGEST_NAME else f"{name[:16]}…{name[16 - _LONGEST_NAME :]}"]
        lines += [f"{format_duration(x) if view.by_time else f'Step {x:,.0f}'}: {value}"]
        return x, lines + ([f"{ends[0]} to {ends[1]}, over {found.count} runs"] if ends else [])


class OverlayGrid(ChartGrid[Overlay]):
    """Show the charts of a comparison, one for each metric."""

    split_key = "OverlayBoard/split"

    def highlight(self, name: str | None) -> None:
        for chart in self.charts.values():
            assert isinstance(chart, OverlayChart)
            chart.highlight(name)

    def _new_chart(self, metric_info: MetricInfo, colors: Colors) -> OverlayChart:
        return OverlayChart(metric_info, colors)

    def _metrics_of(self, overlay: Overlay) -> Collection[str]:
        return overlay.metrics

    def _metric_infos(self, metrics: set[str]) -> list[MetricInfo]:
        return single_metrics(metrics)

    def _span(self, overlay: Overlay, *, by_time: bool) -> float:
        return overlay.spans[by_time]
