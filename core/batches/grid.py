"""The seeds and the grid, as a person types them."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence

from .. import limits
from ..config.spec import SETTINGS, Settings, parse_setting, read_assignment
from ..errors import BadInput, BadSetting

Grid = Mapping[str, Sequence[str]]

_OPENING, _CLOSING = "([{", ")]}"


def read_seeds(text: str) -> list[int]:
    seeds: list[int] = []
    for piece in re.split(r"[,;\s]+", re.sub(r"\s*(-|–|\.\.)\s*", "-", text).strip(", ")):
        if not (match := re.fullmatch(r"(\d+)(?:-(\d+))?", piece)):
            raise BadSetting("seeds", f"expected numbers and ranges, such as 0-4 or 1,5,9, not {text!r}")
        first, last = (parse_setting("seeds", SETTINGS["seed"], each) for each in (match[1], match[2] or match[1]))
        if last < first:
            raise BadSetting("seeds", f"{piece} runs backwards")
        _require_few_enough(len(seeds) + last - first + 1)
        seeds += range(first, last + 1)
    return list(dict.fromkeys(seeds))


def read_grid(assignments: Sequence[str]) -> Grid:
    """Each is `KEY=A,B`."""
    grid: dict[str, list[str]] = {}
    for assignment in assignments:
        ((key, text),) = read_assignment(assignment).items()
        if key == "seed" or key in grid:
            raise BadSetting(key, "is given twice in the grid" if key in grid else "is for the seeds, not the grid")
        if not all(values := _split(text)):
            raise BadSetting(key, f"has an empty value in {text!r}. Write the values as A,B")
        grid[key] = list(dict.fromkeys(values))
    return grid


def grid_points(grid: Grid, seeds: Sequence[int]) -> list[Settings]:
    _require_few_enough(math.prod(map(len, grid.values())) * len(seeds))
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def _split(text: str) -> list[str]:
    """At the commas outside brackets, so that `[64,64],[256]` is two values."""
    values, depth = [""], 0
    for character in text:
        depth += (character in _OPENING) - (character in _CLOSING)
        if character == "," and not depth:
            values.append("")
        else:
            values[-1] += character
    return [each.strip() for each in values]


def _require_few_enough(runs: int) -> None:
    if runs > limits.RUNS_IN_A_BATCH:
        raise BadInput(f"that makes {runs:,} runs, and the limit for a batch is {limits.RUNS_IN_A_BATCH:,}")
