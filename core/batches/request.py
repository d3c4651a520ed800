"""A batch as a command or a dialog asks for it."""

from dataclasses import dataclass
from pathlib import Path

from ..config.spec import Settings
from ..hosts.detached import launch_detached
from .grid import Grid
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

    def plan(self) -> Plan:
        settings, _ = split_off_slurm(self.settings)
        if self.on == SLURM:
            require_slurm()
        return plan_batch(settings, self.seeds, self.grid, self.out, self.base)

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
