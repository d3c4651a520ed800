"""Give each of a reward's terms the same title and colour in the Overview and the Episodes tab."""

import re
from collections.abc import Iterable

from ...core.runs.episode import REMAINDER
from ...core.runs.metrics import REWARD_REMAINDER, REWARD_TERMS
from ..theme import Colors

_NEEDLESS_START = re.compile(r"^rewards?[_/](?=.)")


def term_of(metric: str) -> str:
    """Return the name that a metric's term has in a recorded episode."""
    return REMAINDER if metric == REWARD_REMAINDER else metric.removeprefix(REWARD_TERMS)


def term_title(name: str) -> str:
    return _NEEDLESS_START.sub("", name)


def term_metrics(metrics: Iterable[str]) -> list[str]:
    """Return the metrics that are terms, by name, with the remainder last."""
    terms = (each for each in metrics if each.startswith(REWARD_TERMS))
    return sorted(terms, key=lambda each: (each == REWARD_REMAINDER, each))


def term_colors(metrics: Iterable[str], colors: Colors, more_terms: Iterable[str] = ()) -> dict[str, str]:
    """Return a colour for each term among a run's `metrics`, and then for any `more_terms` that they lack."""
    names = dict.fromkeys([*map(term_of, term_metrics(metrics)), *more_terms])
    return {name: colors.curves[index % len(colors.curves)] for index, name in enumerate(names)}
