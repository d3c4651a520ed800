"""What several seeds say together: a central value, and how sure it is."""

import math
import statistics
from collections.abc import Sequence
from enum import Enum
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

ENOUGH_SEEDS = 5
"""With fewer, a bootstrap's interval is much too narrow."""
_RESAMPLES = 2000

_NORMAL = 1.959964
_FEW_DEGREES = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571}


class Statistic(Enum):
    IQM = "interquartile mean"
    MEAN = "mean"


def summarise(scores: Floats, statistic: Statistic) -> tuple[Floats, Floats, Floats]:
    """Of each column, where each row is a run: the statistic, and the ends of its 95 % percentile bootstrap."""
    ordered = np.sort(scores, axis=0)
    whole, resampled = _weights(len(scores), statistic)
    with np.errstate(invalid="ignore", over="ignore"):
        draws = np.sort(ordered.T @ resampled.T, axis=1)
        return whole @ ordered, draws[:, _RESAMPLES // 40], draws[:, -1 - _RESAMPLES // 40]


@lru_cache(maxsize=32)
def _weights(runs: int, statistic: Statistic) -> tuple[Floats, Floats]:
    """Both statistics are weighted sums of the sorted scores, so one product does every resample at every step.

    The interquartile mean drops a quarter of the runs, rounded down, at each end, as SciPy's `trim_mean` does.
    """
    cut = runs // 4 if statistic is Statistic.IQM else 0
    ranks = np.sort(np.random.default_rng(0).integers(runs, size=(_RESAMPLES + 1, runs)), axis=1)
    ranks[0] = np.arange(runs)
    weights = np.zeros(ranks.shape)
    np.add.at(weights, (np.arange(len(ranks))[:, None], ranks[:, cut : runs - cut]), 1 / (runs - 2 * cut))
    return weights[0], weights[1:]


def student_t(degrees: int) -> float:
    """The 97.5 % quantile; beyond the table, by its expansion around the normal one."""
    z = _NORMAL
    terms = (z, (z**3 + z) / 4, (5 * z**5 + 16 * z**3 + 3 * z) / 96, (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384)
    return _FEW_DEGREES.get(degrees) or sum(term / degrees**power for power, term in enumerate(terms))


def interval_95(values: Sequence[float]) -> tuple[float, float] | None:
    if len(values) < 2 or not all(map(math.isfinite, values)):
        return None
    mean = statistics.fmean(values)
    half = student_t(len(values) - 1) * statistics.stdev(values) / math.sqrt(len(values))
    return mean - half, mean + half
