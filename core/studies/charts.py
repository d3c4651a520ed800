"""Work out a study's charts, for the window and the report to draw."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from ..analysis.groups import shown_key
from ..config.parsers import to_text
from ..util.ticks import round_range, round_ticks, short_number
from .journal import Ending, Trial
from .results import Results
from .space import UNKNOWN, Choices, Dimension

_MOST_TICKS = 5
_SHORTEST_LABEL = 10
_MARGIN = 0.05
_SCATTER_WIDTH = 0.4
"""The share of a choice's width over which its trials are spread, so that equal scores do not hide each other."""


@dataclass(frozen=True)
class Dot:
    """A dot is a trial in a chart, at a share `x` of its width."""

    x: float
    score: float
    trial: Trial

    @property
    def is_finished(self) -> bool:
        return self.trial.ending is Ending.FINISHED


@dataclass(frozen=True)
class Scatter:
    """A scatter chart has a dot for each trial that has a score."""

    title: str
    ticks: list[tuple[float, str]]
    dots: list[Dot]
    y_range: tuple[float, float]
    line: Sequence[tuple[float, float]] = ()

    def ticks_for(self, characters: float) -> list[tuple[float, str]]:
        """Return the ticks whose labels fit side by side in an axis that is so many characters wide."""
        longest = max(int(characters / len(self.ticks or [0])) - 1, _SHORTEST_LABEL)
        kept = []
        end = -math.inf
        for x, whole in self.ticks:
            text = whole if len(whole) <= longest else whole[: longest // 2] + "…" + whole[1 - longest // 2 :]
            if x * characters - len(text) / 2 > end:
                kept.append((x, text))
                end = x * characters + len(text) / 2 + 0.5
        return kept


def history_chart(results: Results) -> Scatter:
    """Return the trials in their order, with a line of the best score so far."""
    count = max(results.plan.trials, len(results.trials))
    dots = [Dot((each.number + 0.5) / count, score, each) for each, score in _scored(results)]
    finished = [each for each in dots if each.is_finished]
    best = itertools.accumulate((each.score for each in finished), max)
    ends = [*(each.x for each in finished[1:]), (len(results.trials) - 0.5) / count]
    line = [(x, score) for dot, end, score in zip(finished, ends, best, strict=False) for x in (dot.x, end)]
    ticks = [((each + 0.5) / count, f"{each:.0f}") for each in round_ticks(0, count - 1, 10) if not each % 1]
    return Scatter(f"{results.score_title} by trial, and the best so far", ticks, dots, _y_range(results), line)


def setting_charts(results: Results) -> list[Scatter]:
    """Return a chart of the score against each setting that varies, the most important first."""
    shares = results.importances.shares
    varied = sorted((each for each in results.plan.space if each.size > 1), key=lambda each: -shares.get(each.key, 0))
    return [
        Scatter(
            _title(results, dimension),
            [(_x(dimension, position), text) for position, text in _ticks(dimension)],
            [
                Dot(_x(dimension, dimension.position(trial.point[dimension.key]), trial), score, trial)
                for trial, score in _scored(results)
                if dimension.key in trial.point
            ],
            _y_range(results),
        )
        for dimension in varied
    ]


def _title(results: Results, dimension: Dimension) -> str:
    """Return a setting's name, with its starting value if that lies outside the space and so has no dot."""
    value = results.starting_point[dimension.key]
    return shown_key(dimension.key) + ("" if value in dimension or value == UNKNOWN else f" (start: {to_text(value)})")


def _scored(results: Results) -> list[tuple[Trial, float]]:
    return [(each, each.score) for each in results.trials if each.ending and each.score is not None]


def _y_range(results: Results) -> tuple[float, float]:
    scores = [score for _, score in _scored(results)] or [0.0]
    low, high = round_range(min(scores), max(scores))
    room = (high - low) * _MARGIN  # for the ring around a dot
    return low - room, high + room


def _x(dimension: Dimension, position: float, trial: Trial | None = None) -> float:
    if isinstance(dimension, Choices):
        offset = (trial.number * 0.618 % 1 - 0.5) * _SCATTER_WIDTH if trial else 0
        return (position * (dimension.size - 1) + 0.5 + offset) / dimension.size
    return _MARGIN + position * (1 - 2 * _MARGIN)


def _ticks(dimension: Dimension) -> list[tuple[float, str]]:
    if isinstance(dimension, Choices):
        return [(dimension.position(each), to_text(each)) for each in dimension.values]
    low, high = dimension.low, dimension.high
    values = round_ticks(low, high, _MOST_TICKS)
    if dimension.is_log and high > 20 * low:
        exponents = round_ticks(math.log10(low), math.log10(high), min(math.log10(high / low), _MOST_TICKS))
        values = [10.0**each for each in exponents] if len(exponents) > 1 else [low, high]
    return [(dimension.position(each), short_number(each)) for each in values if not (dimension.is_whole and each % 1)]
