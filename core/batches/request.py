"""A batch as a command or a dialog asks for it."""

from dataclasses import dataclass, field
from pathlib import Path

from ..config.presets import on_top_of
from ..config.spec import Settings
from ..hosts.detached import launch_detached
from .grid import Grid, grid_points
from .plan import Member, Plan, enqueue_missing, plan_batch
from .slurm import require_slurm, submit
from .slurm_settings import split_off_slurm

LOCAL, SLURM = "local", "slurm"


@dataclass(frozen=True)
class Request:
    settings: Settings
    """With Slurm's among them."""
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
            [on_top_of(self.preset, settings | each) for each in points], points, self.seeds, self.out, self.base
        )

    def enqueue(self, plan: Plan) -> list[Member]:
        """Returns the runs that this process has to start."""
        waiting = enqueue_missing(plan)
        if self.on == LOCAL or not waiting:
            return waiting
        submit(plan.folder, waiting, split_off_slurm(self.settings)[1], self.parallel)
        return []

    def start_in_the_background(self) -> Plan:
        """The queue gets a process of its own."""
        plan = self.plan()
        if self.on == SLURM:
            self.enqueue(plan)
        else:
            launch_detached("queue_process", (self, plan))
        return plan
