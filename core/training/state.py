"""The model that is training, its environments, and the count of the run's steps."""

from dataclasses import dataclass
from typing import Any

from ..config.budget import Budget
from ..config.run_config import RunConfig
from ..envs.description import EnvDescription
from .vec_env.access import EnvAccess


@dataclass
class TrainingState:
    model: Any
    envs: EnvAccess
    config: RunConfig
    description: EnvDescription | None
    offset: int = 0
    """The run's steps before this model's count began. Only a script can start the count anew."""

    def __post_init__(self) -> None:
        self._first_step = self.outside_rollouts = self.steps

    @property
    def steps(self) -> int:
        return int(self.offset + self.model.num_timesteps)

    @property
    def is_spent(self) -> bool:
        return self.steps >= self.config.steps

    @property
    def planned_steps(self) -> int:
        """Where the run would end if no person had driven."""
        return Budget.of(self.config).total(self._first_step, self._first_step)

    @property
    def total_steps(self) -> int:
        return Budget.of(self.config).total(self.steps, self.outside_rollouts)
