"""Reduce runs' metrics to a few points, and draw them as SVG."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from xml.etree.ElementTree import Element

import numpy as np

from ..analysis.intervals import Floats, Statistic, summarise
from ..runs.metrics import Points
from ..util.ticks import round_range, round_ticks, short_number
from .html import tag

if TYPE_CHECKING:
    from ..studies.charts import Scatter

MOST_POINTS = 50

_COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#332288", "#999933", "#882255", "#555555")
_GREY = "#a9b1bd"
_DASHES = ("none", "7 4", "2 3")
_WIDTH = 520
_HEIGHT = 280
_SCATTER_WIDTH = 340
_SCATTER_HEIGHT = 180
_SCATTER_CHARACTERS = 38
_LEFT = 54
_RIGHT = 18
_TOP = 8
_BOTTOM = 40
_LARGEST_VALUE = 1e300


@dataclass(frozen=True)
class Line:
    """A line has values over steps, and the two edges of a band if it stands for several runs."""

    steps: Floats
    values: Floats
    band: tuple[Floats, ...] = ()


def line_of(points: Points) -> Line | None:
    """Return a metric's finite points or, where it has many, their means over equal spans of steps."""
    points = points[np.abs(points["value"]) < _LARGEST_VALUE]
    if not len(points):
        return None
    edges = np.linspace(points["step"][0], points["step"][-1], MOST_POINTS, endpoint=False)
    starts = (
        np.arange(len(points)) if len(points) <= MOST_POINTS else np.unique([0, *points["step"].searchsorted(edges)])
    )
    starts = starts[starts < len(points)]
    counts = np.diff(starts, append=len(points))
    steps, values = (np.add.reduceat(points[name].astype(float), starts) / counts for name in ("step", "value"))
    return Line(steps, values)


def combined(lines: Sequence[Line], statistic: Statistic) -> Line | None:
    """Return the statistic of several runs' lines, with its 95 % band, over the steps that they all cover."""
    if len(lines) < 2:
        return next(iter(lines), None)
    last = min(each.steps[-1] for each in lines)
    first = min(max(each.steps[0] for each in lines), last)
    steps = np.linspace(first, last, max(len(each.steps) for each in lines))
    values, *band = summarise(np.array([np.interp(steps, each.steps, each.values) for each in lines]), statistic)
    return Line(steps, values, tuple(band))


def swatch(style: int) -> Element:
    """Return a short piece of the line with this number, for a legend or a table."""
    return tag("svg", tag("path", d="M0 5H22", **_stroke(style)), width=22, height=10, class_="swatch")


def chart(title: str, lines: dict[int, Line], legend: Sequence[str] = ()) -> Element:
    """Return a figure with lines by the number of their style. `legend` names each style, if the page does not."""
    every = np.concatenate([each for line in lines.values() for each in (line.values, *line.band)])
    low, high = round_range(float(every.min()), float(every.max()))
    end = max(max(line.steps[-1] for line in lines.values()), 1) * 1.02
    right = _WIDTH - _RIGHT
    bottom = _HEIGHT - _BOTTOM

    def x_of(steps: Floats | float) -> Any:
        return np.interp(steps, (0, end), (_LEFT, right))

    def y_of(values: Floats | float) -> Any:
        return np.interp(values, (low, high), (bottom, _TOP))

    def path(steps: Floats, values: Floats) -> str:
        return " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(x_of(steps), y_of(values), strict=True))

    parts = [tag("text", "Steps", x=(_LEFT + right) / 2, y=_HEIGHT - 4, text_anchor="middle")]
    parts += _axes([(x_of(tick), short_number(tick)) for tick in round_ticks(0, end, 7)], low, high, right, bottom)
    for style, line in lines.items():
        color = _COLORS[style % len(_COLORS)]
        if line.band:
            edges = f"{path(line.steps, line.band[0])} {path(line.steps[::-1], line.band[1][::-1])}"
            parts.append(tag("polygon", points=edges, fill=color, opacity=0.15))
        if line.steps[0] == line.steps[-1]:
            parts.append(tag("circle", cx=x_of(line.steps[0]), cy=y_of(line.values[0]), r=4, fill=color))
        else:
            parts.append(tag("polyline", points=path(line.steps, line.values), **_stroke(style)))
    drawing = tag("svg", *parts, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=title)
    return tag("figure", tag("figcaption", title), drawing, legend_of(legend))


def scatter_chart(scatter: "Scatter", ringed: int | None) -> Element:
    """Return a figure of a study's trials, of which those that were ended early are grey. One may be `ringed`."""
    right = _SCATTER_WIDTH - _RIGHT
    bottom = _SCATTER_HEIGHT - _BOTTOM // 2 - 4

    def place(x: float, y: float) -> tuple[float, float]:
        return round(_LEFT + x * (right - _LEFT), 1), round(float(np.interp(y, scatter.y_range, (bottom, _TOP))), 1)

    parts = _axes(
        [(place(x, 0)[0], text) for x, text in scatter.ticks_for(_SCATTER_CHARACTERS)], *scatter.y_range, right, bottom
    )
    parts.append(tag("polyline", points=" ".join("{},{}".format(*place(*each)) for each in scatter.line), **_stroke(2)))
    for dot in sorted(scatter.dots, key=lambda each: each.is_finished):
        x, y = place(dot.x, dot.score)
        parts += [tag("circle", cx=x, cy=y, r=7, fill=_COLORS[1])] * (dot.trial.number == ringed)
        color = _COLORS[0] if dot.is_finished else _GREY
        parts.append(tag("circle", tag("title", f"Trial {dot.trial.number}"), cx=x, cy=y, r=3.5, fill=color))
    drawing = tag(
        "svg", *parts, viewBox=f"0 0 {_SCATTER_WIDTH} {_SCATTER_HEIGHT}", role="img", aria_label=scatter.title
    )
    return tag("figure", tag("figcaption", scatter.title), drawing)


def _axes(x_ticks: Sequence[tuple[float, str]], low: float, high: float, right: int, bottom: int) -> list[Element]:
    parts = [tag("text", text, x=f"{x:.1f}", y=bottom + 17, text_anchor="middle") for x, text in x_ticks]
    for tick in round_ticks(low, high, 6):
        y = np.interp(tick, (low, high), (bottom, _TOP))
        parts.append(tag("path", d=f"M{_LEFT} {y:.1f}H{right}", class_="grid"))
        parts.append(tag("text", short_number(tick), x=_LEFT - 6, y=f"{y + 4:.1f}", text_anchor="end"))
    return parts


def legend_of(names: Sequence[str]) -> Element:
    return tag("div", *(tag("span", swatch(style), name) for style, name in enumerate(names)), class_="legend")


def _stroke(style: int) -> dict[str, object]:
    dashes = _DASHES[style // len(_COLORS) % len(_DASHES)]
    return {"stroke": _COLORS[style % len(_COLORS)], "stroke_dasharray": dashes, "stroke_width": 2, "fill": "none"}
