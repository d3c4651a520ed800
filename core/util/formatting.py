"""Format numbers, durations and sizes for the window and the terminal."""

import math

MISSING = "–"


def format_value(value: float | None) -> str:
    """Format a value to three significant figures, or as a whole number if its size is from 100 up to 1e9."""
    if value is None:
        return MISSING
    if math.isfinite(value) and 100 <= abs(value) < 1e9:
        return f"{value:,.0f}"
    return f"{value + 0.0:.3g}"  # adding zero turns -0.0 into 0.0


def format_share(share: float | None) -> str:
    """Format a share from 0 to 1 as a percentage."""
    return MISSING if share is None else f"{share:.0%}"


def format_duration(seconds: float) -> str:
    whole = round(seconds)
    if whole < 100:
        return f"{whole} s"
    minutes = round(seconds / 60)
    if minutes < 60:
        return f"{minutes} min"
    hours, minutes = divmod(minutes, 60)
    if hours < 48:
        return f"{hours} h {minutes} min" if minutes else f"{hours} h"
    return f"{round(hours / 24)} days"


def format_size(size: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"


def counted(number: int, noun: str) -> str:
    """Return the number with the noun in the singular or the plural, as in "1 step" or "2,048 steps"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def capitalized(text: str) -> str:
    """Return the text with a capital first letter. Unlike `str.capitalize`, it leaves the other letters alone."""
    return text[:1].upper() + text[1:]
