"""Choose a study's finalists, and judge them against the starting settings by their scores on fresh seeds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from ..analysis.intervals import interval_95, permutation_p_value, probability_of_improvement
from ..util.formatting import format_share, format_value
from .journal import Ending, Trial
from .plan import FRESH_SEEDS, finalist_count

_SIGNIFICANCE_LEVEL = 0.05


@dataclass(frozen=True)
class FreshResult:
    """A fresh result says how the settings of one trial have scored on the fresh seeds so far."""

    trial: Trial
    start: Trial
    """Trial 0, which has the starting settings."""

    @property
    def scores(self) -> list[float]:
        """Return the scores of the runs that have not failed."""
        return [each for each in self.trial.fresh_scores.values() if each is not None]

    @property
    def failures(self) -> int:
        return len(self.trial.fresh_scores) - len(self.scores)

    @property
    def mean(self) -> float | None:
        return fmean(self.scores) if self.scores else None

    @property
    def interval(self) -> tuple[float, float] | None:
        return interval_95(self.scores)

    @property
    def probability(self) -> float | None:
        """Return the probability that a run with these settings beats one with the starting settings."""
        if not (self.trial.number and self.trial.fresh_scores and self.start.fresh_scores):
            return None
        return probability_of_improvement(_outcomes(self.trial), _outcomes(self.start))

    @property
    def p_value(self) -> float:
        """Return how often chance gives such a lead over the starting settings. With failures, it goes by ranks."""
        own, starting = _outcomes(self.trial), _outcomes(self.start)
        if -math.inf in (every := own + starting):
            own, starting = ([probability_of_improvement([each], every) for each in side] for side in (own, starting))
        return permutation_p_value(own, starting)


class Conclusion(NamedTuple):
    """A conclusion is a verdict in one sentence, and the details behind it."""

    verdict: str
    details: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, self))


def best_first(trials: Sequence[Trial]) -> list[Trial]:
    """Return the finished trials, best first."""
    return sorted((each for each in trials if each.ending is Ending.FINISHED), key=lambda e: e.merit, reverse=True)


def trials_to_repeat(trials: Sequence[Trial]) -> list[Trial]:
    """Return trial 0 and the finalists, or nothing if no other trial has finished.

    A finalist stays one when the study is extended, or a lucky newcomer would push out a proven winner.
    """
    others = [each for each in best_first(trials) if each.number]
    finalists = [each for place, each in enumerate(others) if place < finalist_count(len(trials)) or each.fresh_scores]
    return [trials[0], *finalists] if finalists else []


def fresh_results(repeated: Sequence[Trial]) -> list[FreshResult]:
    """Return the results of trial 0 and its finalists, by falling mean. The starting settings win a tie.

    A mean says nothing of failed runs, so where there are any, the probability of improvement comes first.
    """
    results = [FreshResult(each, repeated[0]) for each in repeated]
    has_failures = any(each.failures for each in results)

    def merit(result: FreshResult) -> tuple[float, float]:
        probability = result.probability if has_failures else None
        return 0.5 if probability is None else probability, -math.inf if result.mean is None else result.mean

    return sorted(results, key=merit, reverse=True)


def conclusion(results: Sequence[FreshResult]) -> Conclusion:
    """Say whether the best finalist is better than the starting settings. `results` must have all their seeds."""
    if not any(each.scores for each in results):
        return Conclusion("Every run on a fresh seed has failed, so nothing is confirmed.")
    start = next(each for each in results if not each.trial.number)
    finalist = next(each for each in results if each.trial.number)
    name = f"Trial {finalist.trial.number}"
    figures = (
        f"On {FRESH_SEEDS} fresh seeds, {name.lower()} has {_described(finalist)}, and the starting settings have "
        f"{_described(start)}. The probability of improvement is {format_share(finalist.probability)}."
    )
    if results[0] is start:
        return Conclusion("No trial is better than the starting settings, so best.yml keeps those.", figures)
    if finalist.p_value * (len(results) - 1) <= _SIGNIFICANCE_LEVEL:  # each finalist is another chance for luck
        return Conclusion(f"{name} is better than the starting settings.", figures)
    return Conclusion(f"{name} is not clearly better than the starting settings: its lead may be luck.", figures)


def _outcomes(trial: Trial) -> list[float]:
    """Return the scores on fresh seeds, with a failure below any."""
    return [-math.inf if each is None else each for each in trial.fresh_scores.values()]


def _described(result: FreshResult) -> str:
    interval = f" ({' to '.join(map(format_value, result.interval))})" if result.interval else ""
    parts = [f"a mean of {format_value(result.mean)}{interval}"] * bool(result.scores)
    return " and ".join(parts + [f"{result.failures} of {FRESH_SEEDS} runs failing"] * bool(result.failures))
