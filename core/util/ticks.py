"""Choose round ranges and ticks for a chart's axes, and label them briefly."""

import math

_PREFIXES = ((1e9, "G"), (1e6, "M"), (1e3, "k"))


def round_step(rough: float) -> float:
    """Return the smallest number of the form 1, 2 or 5 times a power of ten that is at least `rough`."""
    decade = 10.0 ** math.floor(math.log10(rough))
    return next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= rough * (1 - 1e-9))


def round_range(low: float, high: float) -> tuple[float, float]:
    """Widen a range to round limits, and add a margin. An axis then moves in steps, and is seldom redrawn."""
    if high - low <= 1e-9 * max(abs(low), abs(high), 1e-200):
        padding = abs(high) * 0.1 or 1.0
        low -= padding
        high += padding
    step = round_step((high - low) / 10)
    low = math.floor(low / step) * step
    high = math.ceil(high / step) * step
    margin = (high - low) * 0.06
    return low - margin, high + margin


def round_ticks(low: float, high: float, max_ticks: float) -> list[float]:
    """Return ticks at multiples of a round step, about `max_ticks` of them at most, and never fewer than two."""
    step = round_step((high - low) / max(max_ticks, 2))
    while math.floor(high / step) <= math.ceil(low / step) and step > (high - low) / 10:
        step = round_step(step / 3)
    return [index * step for index in range(math.ceil(low / step), math.floor(high / step) + 1)]


def short_number(value: float) -> str:
    """Format a number with a k, M or G suffix, or with an exponent if it is very large or very small."""
    if value and not 1e-3 <= abs(value) < 1e12:
        mantissa, exponent = f"{value:.3e}".split("e")
        return f"{float(mantissa):g}e{int(exponent)}"
    size, prefix = next(((size, prefix) for size, prefix in _PREFIXES if abs(value) >= size), (1, ""))
    return f"{value / size + 0.0:.7g}{prefix}"
