"""Draw the terms of one run's reward on one chart."""

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor

from ...core.runs import metrics
from ...core.util.formatting import format_value
from ..curves.downsampling import Floats
from ..curves.reward_terms import term_colors, term_of, term_title
from ..curves.series import Series, View
from ..models.run_model import RunModel
from .chart import Chart
from .paint_primitives import Curve, Shape

_RETURN = "return"


class TermsChart(Chart[RunModel]):
    """Draw each term's sum over an episode, and the return that they add up to. The legend has the newest values."""

    def _cache_key(self, run: RunModel) -> object:
        return id(run.series), len(run.series.get(metrics.EPISODE_REWARD, ()))

    def _lines(self, run: RunModel) -> list[tuple[str, str, Series]]:
        """Return the name, the colour and the series of each term, and then of the return."""
        colors = term_colors(self.metric_info.terms, self._colors)
        lines = [(term_of(metric), colors[term_of(metric)], metric) for metric in self.metric_info.terms]
        lines.append((_RETURN, self._colors.muted, metrics.EPISODE_REWARD))
        return [(name, color, run.series[metric]) for name, color, metric in lines if metric in run.series]

    def _plot(self, run: RunModel, view: View) -> list[Shape]:
        total = run.series.get(metrics.EPISODE_REWARD)
        return [
            Curve(*view.scaled(_points(series, view)), QColor(color), 1, Qt.PenStyle.DashLine)
            if series is total
            else Curve(*view.scaled(_points(series, view)), QColor(color), 1.8, is_jagged=not view.smoothing)
            for _, color, series in self._lines(run)
        ]

    def _why_no_points(self, run: RunModel) -> str:
        return "No episode ended here"

    def _annotate(self, run: RunModel, view: View) -> list[Shape]:
        entries = [
            (color, "━", f"{term_title(name)} {format_value(value)}")
            for name, color, value in self._values_at(run, view, view.x_range[1])
            if name != _RETURN
        ]
        self._show_legend(entries, counts_the_rest=True)
        return []

    def _describe(self, point: QPointF) -> tuple[float, list[str]] | None:
        if not (self._subject and self.view and (values := self._values_at(self._subject, self.view, point.x()))):
            return None
        return point.x(), [f"{name}: {format_value(value)}" for name, _, value in values]

    def _values_at(self, run: RunModel, view: View, x: float) -> list[tuple[str, str, float]]:
        """Return the name, the colour and the value at `x` of each line that reaches there, the largest first."""
        lines = self._lines(run)
        x = min(x, max((series.x(view)[-1] for name, _, series in lines if name != _RETURN), default=x))
        values = []
        for name, color, series in lines:
            xs, ys = _points(series, view)
            if len(xs) and series.x(view)[0] <= x <= series.x(view)[-1]:
                values.append((name, color, float(np.interp(x, xs, ys))))
        return sorted(values, key=lambda each: -abs(each[2]))


def _points(series: Series, view: View) -> tuple[Floats, Floats]:
    return series.running_mean(view) if view.smoothing else series.outline(view)
