"""Parse the seeds and the grid that a user types, and start the batch that they describe."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..config.presets import merge_with_preset
from ..config.run_config import SETTINGS, Settings, parse_setting, read_assignment
from ..errors import BadInput, BadSetting
from ..process.spawn import spawn_detached
from ..util import size_limits
from .plan import Member, Plan, enqueue_missing, plan_batch
from .slurm import require_slurm, submit
from .slurm_settings import split_off_slurm

Grid = Mapping[str, Sequence[str]]

_OPENING_BRACKETS = "([{"
_CLOSING_BRACKETS = ")]}"

LOCAL = "local"
SLURM = "slurm"


def read_seeds(text: str) -> list[int]:
    """Parse numbers and inclusive ranges, such as `0-4` or `1,5,9`, into seeds without repeats."""
    seeds: list[int] = []
    for piece in re.split(r"[,;\s]+", re.sub(r"\s*(-|–|\.\.)\s*", "-", text).strip(", ")):
        if not (match := re.fullmatch(r"(\d+)(?:-(\d+))?", piece)):
            raise BadSetting("seeds", f"expected numbers and ranges, such as 0-4 or 1,5,9, not {text!r}")
        first, last = (parse_setting("seeds", SETTINGS["seed"], each) for each in (match[1], match[2] or match[1]))
        if last < first:
            raise BadSetting("seeds", f"{piece} runs backwards")
        _require_within_batch_limit(len(seeds) + last - first + 1)
        seeds += range(first, last + 1)
    return list(dict.fromkeys(seeds))


def read_grid(assignments: Sequence[str]) -> Grid:
    """Parse assignments of the form `KEY=A,B` into a grid."""
    grid: dict[str, list[str]] = {}
    for assignment in assignments:
        ((key, text),) = read_assignment(assignment).items()
        if key == "seed" or key in grid:
            raise BadSetting(key, "is given twice in the grid" if key in grid else "is for the seeds, not the grid")
        if not all(values := split_values(text)):
            raise BadSetting(key, f"has an empty value in {text!r}. Write the values as A,B")
        grid[key] = list(dict.fromkeys(values))
    return grid


def grid_points(grid: Grid, seeds: Sequence[int]) -> list[Settings]:
    """Return every combination of the grid's values.

    `seeds` serve only to check the number of runs against the limit.
    """
    _require_within_batch_limit(math.prod(map(len, grid.values())) * len(seeds))
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def split_values(text: str) -> list[str]:
    """Split text at the commas outside brackets, so that `[64,64],[256]` is two values."""
    values = [""]
    depth = 0
    for character in text:
        depth += (character in _OPENING_BRACKETS) - (character in _CLOSING_BRACKETS)
        if character == "," and not depth:
            values.append("")
        else:
            values[-1] += character
    return [each.strip() for each in values]


def _require_within_batch_limit(runs: int) -> None:
    if runs > size_limits.RUNS_IN_A_BATCH:
        raise BadInput(f"that makes {runs:,} runs, and the limit for a batch is {size_limits.RUNS_IN_A_BATCH:,}")


@dataclass(frozen=True)
class BatchRequest:
    """A batch request holds the settings, seeds and grid that the user asked for, and where to train."""

    settings: Settings
    """The settings that all runs share, including the `slurm.*` ones."""
    seeds: list[int]
    grid: Grid
    on: str = LOCAL
    parallel: int | None = None
    out: Path | None = None
    base: Path | None = None
    """The folder of the file that the settings came from."""
    preset: Settings = field(default_factory=dict)

    def plan(self) -> Plan:
        settings, _ = split_off_slurm(self.settings)
        if self.on == SLURM:
            require_slurm()
        points = grid_points(self.grid, self.seeds)
        return plan_batch(
            [merge_with_preset(self.preset, settings | each) for each in points],
            points,
            self.seeds,
            self.out,
            self.base,
            merge_with_preset(self.preset, settings),
        )

    def enqueue(self, plan: Plan) -> list[Member]:
        """Queue the plan's runs, and return those that this process has to start.

        On Slurm they are submitted, so none are returned.
        """
        waiting = enqueue_missing(plan)
        if self.on == LOCAL or not waiting:
            return waiting
        submit(plan.folder, waiting, split_off_slurm(self.settings)[1], self.parallel)
        return []

    def start_in_the_background(self, plan: Plan | None = None) -> Plan:
        """Plan the batch if need be, then submit it to Slurm or start a local queue in a process of its own."""
        plan = plan or self.plan()
        if self.on == SLURM:
            self.enqueue(plan)
        else:
            spawn_detached("sb3_reins.core.batches.local_queue:main", self, plan)
        return plan
