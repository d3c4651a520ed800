"""Ask Optuna for the next trial's values, and whether to prune a trial."""

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress

import optuna
from optuna.distributions import BaseDistribution, IntDistribution
from optuna.samplers import BaseSampler, RandomSampler, TPESampler
from optuna.trial import TrialState

from ..errors import BadInput
from .journal import Journal, Trial, distribution_of
from .plan import StudyPlan
from .space import Choices, Dimension, Point, Range, Space, Value, starting_value

_ATTEMPTS = 10
_LARGEST_SPACE_TO_LIST = 10_000
_FINISHED_BEFORE_PRUNING = 4
_SHARE_BEFORE_PRUNING = 1 / 3
_SHARE_TOO_LATE_TO_PRUNE = 0.85


def next_point(plan: StudyPlan, trials: Sequence[Trial]) -> Point | None:
    """Return the values for a new trial, or None if there are no valid ones left to try.

    Trial 0 has the starting settings. No point is tried twice, since the same seed would give the same score.
    """
    if not trials:
        return {each.key: value for each in plan.space if (value := starting_value(plan.start, each.key)) in each}
    for point in _candidates(plan, trials):
        with suppress(BadInput):  # values that are valid alone may not be so together
            if all(each.point != point for each in trials) and plan.config_at(point):
                return point
    return None


def should_prune(journal: Journal, number: int) -> bool:
    """Return whether a trial's best score so far is below the median of the finished trials at its step."""
    steps = journal.plan.start.steps
    trial = journal.study.get_trials(deepcopy=False)[number]
    pruner = optuna.pruners.MedianPruner(_FINISHED_BEFORE_PRUNING, int(steps * _SHARE_BEFORE_PRUNING))
    is_early_enough = (trial.last_step or 0) < steps * _SHARE_TOO_LATE_TO_PRUNE
    return number > 0 and is_early_enough and pruner.prune(journal.study, trial)


def _candidates(plan: StudyPlan, trials: Sequence[Trial]) -> Iterator[Point]:
    """Yield the sampler's proposals, then random points, and then all the points of a small space."""
    seed = (plan.start.seed * 10_007 + len(trials)) % 2**32
    random_trials = min(max(plan.trials // 4, 4), 10)
    distributions = {each.key: _distribution(each) for each in plan.space}
    for sampler in (TPESampler(n_startup_trials=random_trials, seed=seed), RandomSampler(seed)):
        study = _ranked_study(plan.space, trials, sampler)
        for _ in range(_ATTEMPTS):
            params = study.ask(distributions).params
            yield {each.key: _decoded(each, params[each.key]) for each in plan.space}
    if math.prod(each.size for each in plan.space) <= _LARGEST_SPACE_TO_LIST:
        every = (e.values if isinstance(e, Choices) else range(int(e.low), int(e.high) + 1) for e in plan.space)
        yield from (dict(zip(distributions, values, strict=True)) for values in itertools.product(*every))


def _ranked_study(space: Space, trials: Sequence[Trial], sampler: BaseSampler) -> optuna.Study:
    """Return a study in memory, in which the value of each trial is its rank.

    Optuna would pass over failed trials, and so keep trying their like. As ranks, those and the pruned ones count.
    """
    study = optuna.create_study(direction="maximize", sampler=sampler)
    ranks = {merit: rank for rank, merit in enumerate(sorted({each.merit for each in trials if each.ending}))}
    distributions = {each.key: _distribution(each) for each in space}
    study.add_trials(
        optuna.create_trial(
            state=TrialState.COMPLETE if trial.ending else TrialState.RUNNING,
            value=ranks[trial.merit] if trial.ending else None,
            params={each.key: _encoded(each, trial.point[each.key]) for each in space},
            distributions=distributions,
        )
        for trial in trials
        if distributions.keys() <= trial.point.keys()
    )
    return study


def _ordered_values(dimension: Dimension) -> tuple[Value, ...]:
    """Return the values of choices that are all numbers. The sampler gets their places, so as to know their order."""
    return dimension.values if isinstance(dimension, Choices) and dimension.is_ordered else ()


def _distribution(dimension: Dimension) -> BaseDistribution:
    values = _ordered_values(dimension)
    return IntDistribution(0, len(values) - 1) if values else distribution_of(dimension)


def _encoded(dimension: Dimension, value: Value) -> Value:
    return values.index(value) if (values := _ordered_values(dimension)) else value


def _decoded(dimension: Dimension, sampled: float) -> Value:
    if isinstance(dimension, Range):
        return dimension.rounded(sampled)
    return values[int(sampled)] if (values := _ordered_values(dimension)) else sampled
