"""The 95 % confidence interval of a mean, without SciPy."""

import math
import statistics
from collections.abc import Sequence

_NORMAL = 1.959964
_FEW_DEGREES = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571}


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
