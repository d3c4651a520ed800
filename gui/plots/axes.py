"""Give axes a few short, round labels, on a linear, time or log scale."""

import math
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF

from ...core.util.ticks import round_ticks, short_number

_TIME_UNITS = ((86_400, "d"), (3_600, "h"), (60, "min"), (1, "s"))


def tick_values(scale: str, low: float, high: float, max_ticks: float) -> list[float]:
    """Return the tick positions for a `linear`, `time` or `log` scale; on a log scale, limits and ticks are log10."""
    if scale == "time":
        unit = _time_unit(high - low)[0]
        return [tick * unit for tick in round_ticks(low / unit, high / unit, max_ticks)]
    if scale == "log" and high - low < 0.8:
        return [math.log10(tick) for tick in round_ticks(10**low, 10**high, max_ticks)]
    if scale == "log" and high - low < max_ticks / 3:
        decades = range(math.floor(low), math.ceil(high))
        return [tick for each in decades for tick in each + np.log10([1, 2, 5]) if low <= tick <= high]
    return round_ticks(low, high, min(max_ticks, high - low) if scale == "log" else max_ticks)


def tick_labels(scale: str, values: list[float], span: float) -> list[str]:
    if scale == "time":
        unit, name = _time_unit(span)
        return [f"{value / unit:.6g} {name}" for value in values]
    return [short_number(10 ** min(value, 308) if scale == "log" else value) for value in values]


def _time_unit(span: float) -> tuple[int, str]:
    return next((unit for unit in _TIME_UNITS if span >= 3 * unit[0]), _TIME_UNITS[-1])


class Axis(pg.AxisItem):  # type: ignore[misc]
    """Draw a pyqtgraph axis with one level of round ticks, on a linear, time or log scale."""

    def __init__(self, side: str) -> None:
        super().__init__(side, maxTickLength=0)
        self._pixels_per_tick = 18 if side == "left" else 52
        self._scale = "linear"
        self.enableAutoSIPrefix(False)
        self.setStyle(tickTextOffset=5, tickAlpha=255)

    def set_scale(self, scale: str) -> None:
        """Set the scale: `linear`, `time` for seconds, or `log` for values that are base-10 logarithms."""
        if scale != self._scale:
            self._scale = scale
            self.picture = None  # pyqtgraph keeps the painted axis here
            self.update()

    def boundingRect(self) -> QRectF:
        """Widen the bounds to keep the first and last labels.

        pyqtgraph's `AxisItem.generateDrawSpecs` drops any label that reaches beyond them.
        """
        rect: QRectF = super().boundingRect()
        return rect.adjusted(0, -8, 0, 8) if self.orientation == "left" else rect.adjusted(-24, 0, 24, 0)

    def tickValues(self, low: float, high: float, pixels: float) -> list[tuple[float, list[float]]]:
        max_ticks = min(pixels / self._pixels_per_tick, 11 if self.orientation == "bottom" else 7)
        return [(1.0, tick_values(self._scale, low, high, max_ticks))] if 0 < high - low < math.inf else []

    def tickStrings(self, values: list[float], *_: Any) -> list[str]:
        return tick_labels(self._scale, values, self.range[1] - self.range[0])
