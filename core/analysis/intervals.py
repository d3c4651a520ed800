"""Compute the mean or interquartile mean (IQM) of scores, and 95 % confidence intervals."""

import itertools
import math
import statistics
from collections.abc import Sequence
from enum import Enum
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

MIN_SEEDS = 5
"""The number of seeds below which a bootstrap confidence interval is much too narrow."""
_RESAMPLES = 2000

_NORMAL_QUANTILE = 1.959964
_T_QUANTILES = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571}


class Statistic(Enum):
    """A statistic reduces the scores of several runs to one central value."""

    IQM = "interquartile mean"
    MEAN = "mean"


def summarise(scores: Floats, statistic: Statistic) -> tuple[Floats, Floats, Floats]:
    """Return the statistic of each column, and the low and high ends of its 95 % percentile bootstrap interval.

    Each row of `scores` is one run.
    """
    ordered = np.sort(scores, axis=0)
    sample_weights, resample_weights = _weights(len(scores), statistic)
    with np.errstate(invalid="ignore", over="ignore"):
        estimates = np.sort(ordered.T @ resample_weights.T, axis=1)
        return sample_weights @ ordered, estimates[:, _RESAMPLES // 40], estimates[:, -1 - _RESAMPLES // 40]


@lru_cache(maxsize=32)
def _weights(runs: int, statistic: Statistic) -> tuple[Floats, Floats]:
    """Return the weights of the sorted scores that give the statistic, for the sample and for each resample.

    Both statistics are weighted sums of the sorted scores, so one matrix product computes every resample at every step.
    The interquartile mean drops a quarter of the runs, rounded down, at each end, as SciPy's `trim_mean` does.
    """
    cut = runs // 4 if statistic is Statistic.IQM else 0
    ranks = np.sort(np.random.default_rng(0).integers(runs, size=(_RESAMPLES + 1, runs)), axis=1)
    ranks[0] = np.arange(runs)
    weights = np.zeros(ranks.shape)
    np.add.at(weights, (np.arange(len(ranks))[:, None], ranks[:, cut : runs - cut]), 1 / (runs - 2 * cut))
    return weights[0], weights[1:]


def student_t(degrees: int) -> float:
    """Return the 97.5 % quantile of Student's t distribution with these degrees of freedom.

    Beyond the table, it uses the Cornish-Fisher expansion around the normal quantile.
    """
    z = _NORMAL_QUANTILE
    terms = (z, (z**3 + z) / 4, (5 * z**5 + 16 * z**3 + 3 * z) / 96, (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384)
    return _T_QUANTILES.get(degrees) or sum(term / degrees**power for power, term in enumerate(terms))


def interval_95(values: Sequence[float]) -> tuple[float, float] | None:
    """Return the 95 % Student's t confidence interval of the mean.

    Return None if there are fewer than two values, or if any is non-finite.
    """
    if len(values) < 2 or not all(map(math.isfinite, values)):
        return None
    mean = statistics.fmean(values)
    half = student_t(len(values) - 1) * statistics.stdev(values) / math.sqrt(len(values))
    return mean - half, mean + half


def probability_of_improvement(scores: Sequence[float], baseline: Sequence[float]) -> float:
    """Return the share of all pairs in which the score beats the baseline's. A tie counts as half."""
    return statistics.fmean((score > other) + (score == other) / 2 for score in scores for other in baseline)


def permutation_p_value(scores: Sequence[float], baseline: Sequence[float]) -> float:
    """Return how often chance would put the scores at least this far ahead of the baseline's.

    It tries every way of dividing the values between the two, so it is for a few values only.
    """
    ours = math.fsum(scores)
    divisions = itertools.combinations([*scores, *baseline], len(scores))
    return statistics.fmean(math.fsum(each) >= ours for each in divisions)


def share_interval_95(flags: Sequence[bool]) -> tuple[float, float] | None:
    """Return Wilson's 95 % interval of the share of true flags, which holds near 0 and 1 too, or None without any."""
    if not flags:
        return None
    hits = sum(flags)
    z = _NORMAL_QUANTILE
    middle = (hits + z**2 / 2) / (len(flags) + z**2)
    half = z * math.sqrt(hits * (1 - hits / len(flags)) + z**2 / 4) / (len(flags) + z**2)
    return max(middle - half, 0.0), min(middle + half, 1.0)
