"""Give each of a reward's terms one title and one colour, on every chart."""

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


def term_colors(metrics: Iterable[str], colors: Colors, more_terms: Iterable[str] = ()) -> dict[str, str]:
    """Return a colour for each term among a run's `metrics`, and then for any `more_terms` that they lack."""
    of_run = (term_of(each) for each in metrics if each.startswith(REWARD_TERMS))
    names = dict.fromkeys([*sorted(of_run, key=lambda name: (name == REMAINDER, name)), *more_terms])
    return {name: colors.curves[index % len(colors.curves)] for index, name in enumerate(names)}
